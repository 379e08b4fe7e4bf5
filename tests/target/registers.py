def use_registers(target, vgprs, agprs, sgprs):
    """An IR instruction after which llc counts as many registers as we do for these numbers."""
    if target.name == "gfx90a":  # we always count the flat scratch base, and llc only where it is used
        sgprs = min(sgprs + 2, target.max_sgprs)
    counts = {"v": vgprs, "a": agprs, "s": sgprs}
    clobbers = ",".join(f"~{{{bank}{count - 1}}}" for bank, count in counts.items() if count)
    return f'call void asm sideeffect "", "{clobbers},~{{vcc}}"()'
