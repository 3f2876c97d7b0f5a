"""A language server that answers `initialize`, reports on nothing, and dies when it is asked to hover."""
import json
import sys

while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    request = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    if request["method"] == "textDocument/hover":
        sys.exit("index is corrupt")
    if "id" in request:
        body = json.dumps({"id": request["id"], "result": None})
        print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)
