def lines: . // "" | split("\n") | map(select(. != ""));

# A program that exits with 77 under the harness has given its reason in the line before.
def harness_case($before):
    capture("== (?<name>test_\\S+) (?<verdict>passed|failed|skipped)(: (?<reason>.*))?$")
    | .reason //= $before;

# Criterion gives "test was skipped" for those that --filter leaves to another run.
def criterion_case:
    capture("^(?<bad>not )?ok - (?<name>\\S+::\\S+)( +# SKIP (?<reason>.*))?")
    | select(.reason != "test was skipped")
    | .verdict = if .bad then "failed" elif .reason then "skipped" else "passed" end;

def cases:
    (.stdout | lines) as $lines
    | range($lines | length) as $at
    | $lines[$at]
    | select(contains("== test_") or contains("ok - "))
    | harness_case($lines[$at - 1]), criterion_case;

def whole: {
    verdict: ({OK: "passed", EXPECTEDFAIL: "passed", SKIP: "skipped"}[.result] // "failed"),
    reason: (.stdout + .stderr | lines | last)
};

# The test itself counts if its cases do not account for its result, as after a timeout.
.name as $test
| whole as $whole
| [cases]
| .[], if any(.verdict == $whole.verdict) or ($whole.verdict == "passed" and length > 0)
    then empty else $whole end
| "\(.verdict) \([$test, .name // empty] | join(" "))"
    + if .verdict == "skipped" then ": \(.reason)" else "" end
