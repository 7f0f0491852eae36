"""Writes two C files that each take a compiler above 200 MiB, and a ninja file for them."""

from pathlib import Path

rules = ["rule cc", "  command = cc -O0 -c $in -o $out"]
for unit in range(2):
    rows = (f"{{{row * 7 + unit}, {row % 1000}.5, {row * row}L}}," for row in range(450_000))
    Path(f"unit{unit}.c").write_text(
        "struct row { int id; double weight; long square; };\n"
        f"struct row table{unit}[] = {{\n" + "\n".join(rows) + "\n};\n"
    )
    rules.append(f"build unit{unit}.o: cc unit{unit}.c")
Path("build.ninja").write_text("\n".join(rules) + "\n")
