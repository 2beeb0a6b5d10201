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
cat >with-ids.toml <<END
# Values that are taken from replies would make each run another one.
phases.coverage.extra-data-sources.responses = false
phases.fuzzing.extra-data-sources.responses = false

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

# Where the description names a reason for 400 that no schema can state, a request that matches may get it.
curl --silent --fail http://127.0.0.1:8080/openapi.yaml | "$DALSEGNO_TEST_CLIENTS/python/bin/python" -c '
import sys, yaml
for path, operations in yaml.safe_load(sys.stdin)["paths"].items():
    for method in (method for method, operation in operations.items() if "400" in operation["responses"]):
        print(f"[[operations]]\ninclude-name = \"{method.upper()} {path}\"")
        print("checks.positive_data_acceptance.expected-statuses = [\"2xx\", 400, 401, 403, 404, 409, 429]")
' | tee --append with-ids.toml >linked.toml

run() {
  config=$1
  shift
  PYTHONHASHSEED=0 "$DALSEGNO_TEST_CLIENTS/python/bin/schemathesis" --config-file "$config" run \
    http://127.0.0.1:8080/openapi.yaml \
    --header "Authorization: Bearer $key" --seed 1 --max-examples 30 --suppress-health-check all --checks all "$@"
}
run with-ids.toml --phases coverage,fuzzing --exclude-method DELETE
# After those, or they would find nothing.
run with-ids.toml --phases coverage,fuzzing --include-method DELETE
# Here each request takes its ids from the replies before it.
run linked.toml --phases stateful
# The ids must have led somewhere.
grep --quiet '/trace","status":200' log
