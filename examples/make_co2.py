"""Writes co2.csv: supercritical carbon dioxide by the Peng-Robinson equation of state."""

from pathlib import Path

import numpy as np

CRITICAL_K, CRITICAL_MPA, ACENTRIC, KG_PER_MOL, GAS_CONSTANT = 304.13, 7.3773, 0.224, 0.04401, 8.314463


def compressibility(temperature: float, pressure: float) -> float:
    kappa = 0.37464 + 1.54226 * ACENTRIC - 0.26992 * ACENTRIC**2
    t, p = temperature / CRITICAL_K, pressure / CRITICAL_MPA
    a, b = 0.45724 * (1 + kappa * (1 - t**0.5)) ** 2 * p / t**2, 0.07780 * p / t
    roots = np.roots([1, b - 1, a - 3 * b**2 - 2 * b, b**3 + b**2 - a * b])
    return float(roots[np.isreal(roots)].real.max())


def main() -> None:
    lines = ["temperature_K,pressure_MPa,density_kg_m3"]
    for temperature, pressure in np.random.default_rng(0).uniform([315, 5], [400, 20], (2500, 2)).round(3):
        density = 1e6 * pressure * KG_PER_MOL / (GAS_CONSTANT * temperature)
        lines.append(f"{temperature},{pressure},{density / compressibility(temperature, pressure):.10g}")
    Path(__file__).with_name("co2.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
