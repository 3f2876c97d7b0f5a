"""An MCP server that behaves as its first argument says."""
import json
import os
import sys
import time

mode = sys.argv[1]
OBJECT = {"type": "object"}
tools = [{"name": name, "inputSchema": OBJECT} for name in ["say", "quit", "freeze", "ignore", "grow", "refuse", "pid"]]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def forever(text):
    while True:
        sys.stdout.write(text)


if mode == "paged":
    place = {"type": "object", "properties": {"to": {"$ref": "#/$defs/Place"}}, "$defs": {"Place": {"type": "string"}}}
    tools = [{"name": f"t{n:02}", "inputSchema": place} for n in reversed(range(48))]
elif mode == "odd":
    tools = [{"name": name, "inputSchema": OBJECT} for name in ["fine", "a.b", "a_b", "output", "destructive", "mine"]]
    tools += [{"name": "text", "inputSchema": "none"}, {"name": "lost", "inputSchema": {"$ref": "#/gone"}}, 7]
elif mode == "hang":
    time.sleep(600)
elif mode == "crash":
    sys.exit("no token is set")
elif mode == "banner":
    print("Listening on stdio", flush=True)
elif mode == "rubbish":
    forever("not json\n")
elif mode == "endless-line":
    forever("x" * 65536)
elif mode == "flood":
    forever('{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"x"}}\n')

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method == "notifications/cancelled":
        open("cancelled", "w").close()
    if "id" not in request:
        continue
    result = {}
    if method == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": True}},
                  "serverInfo": {"name": mode, "version": "0"}}
    elif method == "tools/list":
        end = int(params.get("cursor", 0)) + 30
        result = {"tools": tools[end - 30:end]}
        if end < len(tools) or mode == "circular":
            result["nextCursor"] = "0" if mode == "circular" else str(end)
    elif method == "tools/call":
        name = params["name"]
        if name == "quit":
            sys.exit("out of cheese")
        elif name == "freeze":
            time.sleep(600)
        elif name == "ignore":
            continue
        elif name == "refuse":
            send(id=request["id"], error={"code": -32602, "message": "no such order"})
            continue
        elif name == "grow":
            tools.append({"name": "grown", "inputSchema": OBJECT})
            send(method="notifications/tools/list_changed")
        text = str(os.getpid()) if name == "pid" else params["arguments"].get("text", "")
        result = {"content": [{"type": "text", "text": text}]}
    send(id=request["id"], result=result)
