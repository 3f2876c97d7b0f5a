# An MCP server on stdio with 48 tools, in pages of 30. The first is named `output`, and all use `$ref`.
schema='{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}},"$defs":{"A":{"type":"string"}}}'
tools() { for name in "$@"; do printf '{"name":"%s","inputSchema":%s},' "$name" "$schema"; done | sed 's/,$//'; }
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*)
        reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"cursor":"next"'*) reply="\"result\":{\"tools\":[$(tools t{31..48})]}" ;;
    *'"tools/list"'*) reply="\"result\":{\"tools\":[$(tools output t{2..30})],\"nextCursor\":\"next\"}" ;;
    *'"tools/call"'*) echo x > by-server; reply='"result":{"content":[{"type":"text","text":"written"}]}' ;;
    *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
    esac
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$reply}"
done
