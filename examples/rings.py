"""Which chips pass two tests? Polynomial features on ring-shaped data, at three ridge strengths.

    python examples/rings.py

The data is simulated. It needs the plot extra, and writes rings.png to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import irls


def main() -> None:
    rng = np.random.default_rng(1)
    chips = pd.DataFrame(rng.uniform(-1, 1, (120, 2)), columns=["u", "v"])
    chips["passed"] = np.hypot(chips["u"], chips["v"]) + rng.normal(0, 0.15, 120) < 0.75

    figure, panels = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
    for ax, ridge in zip(panels, [0.0001, 0.5, 30], strict=True):
        fit = irls.logit("passed ~ poly(u, v, degree=6, raw=True)", chips, ridge=ridge)
        fit.plot_boundary(ax=ax, legend=False).set_title(f"ridge = {ridge:g}")
        print(f"ridge = {ridge:g}: deviance {fit.deviance:.1f} on the fitted rows")
    figure.savefig("rings.png", dpi=110)
    print("Saved rings.png")


if __name__ == "__main__":
    main()
