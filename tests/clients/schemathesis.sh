#!/bin/sh
# Holds the binary $1 against its own OpenAPI description, in the folder $2.
# Generated requests name made-up URLs, so all of it runs in a network that has only loopback.
set -eu
if [ -z "${ISOLATED:-}" ]; then
  ISOLATED=1 exec unshare --map-root-user --net sh "$0" "$@"
fi
ip link set lo up
cd "$2"
key=a-key-for-this-test
env -i DALSEGNO_ADMIN_KEY=$key XDG_CACHE_HOME="$2/cache" HF_ENDPOINT=none "$1" serve >/dev/null 2>log &
trap 'kill -9 $!' EXIT

# Without real ids, most requests would get no further than a 404.
make() {
  curl --silent --fail --retry 30 --retry-connrefused --retry-delay 1 "http://127.0.0.1:8080/v1/$1" \
    --header "Authorization: Bearer $key" --data "$2" | sed 's/^{"[a-z]*":"\([^"]*\)".*/\1/'
}
cat >schemathesis.toml <<END
[[operations]]
include-path-regex = '^/v1/tasks/.id.'
parameters = { id = '$(make tasks '{"agent": "demo", "input": "6 * 7", "thread_id": "t", "wait": true}')', step = 1 }

[[operations]]
include-path-regex = '^/v1/(threads|schedules)/.id.'
parameters = { id = '$(make schedules '{"id": "t", "cron": "@yearly", "agent": "demo", "input": "1"}')' }

[[operations]]
include-path-regex = '^/v1/memories/.id.'
parameters = { id = '$(make memories '{"user": "u", "text": "a note"}')' }

[[operations]]
include-name = 'POST /v1/tasks'
parameters = { 'body.agent' = 'demo', 'body.input' = '6 * 7' }

[[operations]]
include-path-regex = '^/v1/schedules'
include-method = ['POST', 'PUT']
parameters = { 'body.agent' = 'demo', 'body.input' = '6 * 7', 'body.cron' = '@yearly' }

[[operations]]
include-path-regex = '^/v1/agents/.name.'
parameters = { name = '$(make agents '{"name": "made", "model": "demo"}')' }

[[operations]]
include-path-regex = '^/v1/agents'
include-method = ['POST', 'PUT']
parameters = { 'body.model' = 'demo' }
END

# Two checks are left out. The description does not say all that a request must be, such as that a time zone exists.
# And the fixed ids above take the place of those that a request has just made.
run() {
  "$DALSEGNO_TEST_CLIENTS/python/bin/schemathesis" run http://127.0.0.1:8080/openapi.yaml \
    --header "Authorization: Bearer $key" --seed 1 --max-examples 30 --suppress-health-check all \
    --checks all --exclude-checks positive_data_acceptance,ensure_resource_availability "$@"
}
# Last, or the other routes would find nothing.
run --exclude-method DELETE
run --include-method DELETE
# The ids must have led somewhere.
grep --quiet '/trace","status":200' log
