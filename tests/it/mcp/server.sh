#!/bin/sh
# An MCP server over stdio. Its argument is `new`, `old`, or `brittle`: an old one that exits on an unknown request.
# With `empty` or `unfit` it is an old one that lists no tool, or only one whose arguments are not an object.
# It notes its starts and its calls in files.
echo $$ >>starts

send() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { send '"result":{"content":[{"type":"text","text":"'"$1"'"}]}'; }
fresh='"resultType":"complete","ttlMs":0,"cacheScope":"private"'
form='"requestedSchema":{"type":"object","properties":{"guests":{"type":"integer"}},"required":["guests"]}'
more=

while read -r line; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in *tools/call*) echo call >>calls ;; esac
    case $1:$line in
    *notifications/*) ;;
    new:*server/discover*) send '"result":{'"$fresh"',"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
    brittle:*server/discover*) exit 1 ;;
    *server/discover* | new:*\"initialize\"*) send '"error":{"code":-32601,"message":"No such method"}' ;;
    *\"initialize\"*)
        send '"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}'
        ;;
    empty:*tools/list*) send '"result":{"tools":[]}' ;;
    unfit:*tools/list*) send '"result":{"tools":[{"name":"echo","inputSchema":{"type":"string"}}]}' ;;
    *tools/list*) send '"result":{'"$fresh"',"tools":[{"name":"read","inputSchema":{}},{"name":"write","inputSchema":{}}'"$more"']}' ;;
    *'"do":"grow"'*)
        more=',{"name":"查询订单","inputSchema":{"properties":{"id":{"type":"String","minLength":"1"}},"required":7}}'
        say grown && echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        ;;
    *'"do":"ask"'*)
        echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"How many guests?",'"$form"'}}'
        read -r line
        case $line in
        *"which user"*) say "not clear which user" ;;
        *) line=${line#*\"guests\":} && say "a table for ${line%%\}*}" ;;
        esac
        ;;
    *'"do":"ignore"'*) ;;
    *'"do":"die"'*) exit 1 ;;
    *'"do":"linger"'*) say lingering && exec sleep 100 ;;
    *'"do":"flood"'*) say "$(head -c 5000000 /dev/zero | tr '\0' x)" ;;
    *'"do":"never end"'*) tr '\0' x </dev/zero ;;
    *) say "given=${GIVEN-} inherited=${MOCK-} in=${PWD##*/}" ;;
    esac
done
