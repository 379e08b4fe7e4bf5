"""The thread-model functions, as IR of our own, so that they need no device library.

Each takes a dimension and returns an i64. Code object version 5 has the sizes in hidden arguments, and
version 4 only in the dispatch packet. LLVM recognises these loads and folds them when a kernel's attributes
fix the sizes.
"""

from __future__ import annotations

_AXES = "xyz"
_HIDDEN = "@llvm.amdgcn.implicitarg.ptr"
_PACKET = "@llvm.amdgcn.dispatch.ptr"

# Where the x member of each triple is: (base pointer, offset, bytes).
_FIELDS_V4 = {"size": (_PACKET, 4, 2), "grid": (_PACKET, 12, 4), "offset": (_HIDDEN, 0, 8)}
_FIELDS_V5 = {
    "whole_groups": (_HIDDEN, 0, 4),
    "size": (_HIDDEN, 12, 2),
    "remainder": (_HIDDEN, 18, 2),
    "offset": (_HIDDEN, 40, 8),
}

# A formula is the value for a dimension past z, and instructions that leave the answer in `$result`.
# `$name` is a value of this axis: a field above, `item`, `group`, or one that the formula defines.
_Formula = tuple[int, str]
_FORMULAS: dict[str, _Formula] = {
    "local_id": (0, "$result = zext i32 $item to i64"),
    "group_id": (0, "$result = zext i32 $group to i64"),
    "global_offset": (0, "$result = add i64 $offset, 0"),
    "enqueued_local_size": (1, "$result = zext i32 $size to i64"),
    "global_id": (
        0,
        """$first = mul i32 $group, $size
           $index = add i32 $first, $item
           $wide = zext i32 $index to i64
           $result = add i64 $wide, $offset""",
    ),
}
_FORMULAS_V4: dict[str, _Formula] = {
    "global_size": (1, "$result = zext i32 $grid to i64"),
    "local_size": (
        1,
        """$first = mul i32 $group, $size
           $left = sub i32 $grid, $first
           $here = call i32 @llvm.umin.i32(i32 $left, i32 $size)
           $result = zext i32 $here to i64""",
    ),
    "num_groups": (
        1,
        """$last_item = sub i32 $grid, 1
           $last_group = udiv i32 $last_item, $size
           $count = add i32 $last_group, 1
           $result = zext i32 $count to i64""",
    ),
}
_FORMULAS_V5: dict[str, _Formula] = {
    "global_size": (
        1,
        """$in_whole = mul i32 $whole_groups, $size
           $total = add i32 $in_whole, $remainder
           $result = zext i32 $total to i64""",
    ),
    "local_size": (
        1,
        """$is_whole = icmp ult i32 $group, $whole_groups
           $here = select i1 $is_whole, i32 $size, i32 $remainder
           $result = zext i32 $here to i64""",
    ),
    "num_groups": (
        1,
        """$has_partial = icmp ne i32 $remainder, 0
           $partial = zext i1 $has_partial to i32
           $count = add i32 $whole_groups, $partial
           $result = zext i32 $count to i64""",
    ),
}

# ockl's name and OpenCL's mangled name for each.
WORK_ITEM_FUNCTIONS = {
    name: query
    for query in (*_FORMULAS, *_FORMULAS_V5)
    for name in (f"__ockl_get_{query}", f"_Z{len('get_' + query)}get_{query}j")
}


def work_item_body(name: str, version: int) -> str:
    """The body of one of `WORK_ITEM_FUNCTIONS`, whose argument is `%a`. Unused loads fold away."""
    fields, formulas = (_FIELDS_V4, _FORMULAS_V4) if version < 5 else (_FIELDS_V5, _FORMULAS_V5)
    beyond_z, formula = (_FORMULAS | formulas)[WORK_ITEM_FUNCTIONS[name]]
    cases = " ".join(f"i32 {index}, label %{axis}" for index, axis in enumerate(_AXES))
    lines = [f"switch i32 %a, label %beyond [{cases}]", "beyond:", f"ret i64 {beyond_z}"]
    for index, axis in enumerate(_AXES):
        block = [
            f"{axis}:",
            f"$item = call i32 @llvm.amdgcn.workitem.id.{axis}()",
            f"$group = call i32 @llvm.amdgcn.workgroup.id.{axis}()",
            *(
                _load(field, base, start + index * size, size)
                for field, (base, start, size) in fields.items()
            ),
            formula,
            "ret i64 $result",
        ]
        lines.append("\n".join(block).replace("$", f"%{axis}."))
    return "\n".join(lines)


def _load(field: str, base: str, offset: int, size: int) -> str:
    address = f"""${field}.base = call ptr addrspace(4) {base}()
        ${field}.at = getelementptr inbounds i8, ptr addrspace(4) ${field}.base, i64 {offset}\n"""
    load = f"load i{size * 8}, ptr addrspace(4) ${field}.at, align {size}, !invariant.load !{{}}"
    if size == 2:
        return f"{address}${field}.short = {load}\n${field} = zext i16 ${field}.short to i32"
    return f"{address}${field} = {load}"
