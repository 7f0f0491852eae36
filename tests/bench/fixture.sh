# shellcheck shell=bash
# What the tests of farpage-bench share. They check what it writes, and never a speed.
# shellcheck source=../harness/harness.sh
source "$(dirname "$0")/../harness/harness.sh"

PATH=$BUILD_DIR/tests/e2e:$PATH
# shellcheck disable=SC2034 # For the scripts that source this.
readonly FILES=(--json out.json --svg out.svg)

# usage: expect_svg_text TEXT
# Parses the plot, so markup that got in by way of TEXT would not be found as text.
expect_svg_text() {
    need python3
    python3 - "$1" <<'END' || fail "out.svg is not a plot that shows '$1'"
import sys
from xml.etree import ElementTree

texts = ElementTree.parse("out.svg").iter("{http://www.w3.org/2000/svg}text")
sys.exit(sys.argv[1] not in "".join(text.text for text in texts))
END
}

need_disk() {
    farpage run --spill-dir /var/tmp -- true || skip "/var/tmp is not on a local disk"
}
