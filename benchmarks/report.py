def speedup(row):
    peers = [t for name, t in row["seconds"].items() if name not in ("minigrad", "naive")]
    return min(peers, default=0) / row["seconds"]["minigrad"]


def progress(row):
    times = "  ".join(
        f"{name} {t * 1e6:,.0f}" for name, t in sorted(row["seconds"].items(), key=lambda p: p[1])
    )
    return f"{speedup(row):5.2f}x {row['group']}: {row['name']:42} {times}"
