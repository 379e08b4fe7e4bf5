"""Make a failing trial as small as it can be while it fails in the same way."""

from tests.random_programs.trial import kind


def shrink(trial):
    """Changes `trial` in place. No statement can then be dropped, or replaced by one of its bodies."""
    wanted = kind(trial.problem())

    def still_fails():
        try:
            trial.program.text()
        except RuntimeError:  # a label has gone that something jumps to
            return False
        return kind(trial.problem()) == wanted

    for name, plain in (("max_vgprs", None), ("max_sgprs", None), ("optimize_ir", False), ("opt_level", 0)):
        old, trial.options[name] = trial.options[name], plain
        if old != plain and not still_fails():
            trial.options[name] = old
    while sum(_shrink_body(function.body, still_fails) for function in trial.program.functions):
        pass


def _shrink_body(body, still_fails):
    def replace(start, end, statements):
        old = list(body)
        body[start:end] = statements
        if not (failed := still_fails()):
            body[:] = old
        return failed

    changed = False
    for size in (size for size in (9, 3, 1) if size <= len(body)):
        for start in reversed(range(0, len(body), size)):
            changed |= replace(start, start + size, [])
    for position in reversed(range(len(body))):
        bodies = [inner for inner in body[position].bodies if inner]
        if any(replace(position, position + 1, inner) for inner in bodies):
            changed = True
        else:
            changed |= sum(_shrink_body(inner, still_fails) for inner in bodies) > 0
    return changed
