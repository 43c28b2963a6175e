"""Generated tables of scored runs with the paper's seven metrics and a known truth."""

import numpy as np

NAMES = [
    "Time taken (sec)",
    "Camera usage",
    "Clutch usage",
    "Left grasps",
    "Right grasps",
    "Left distance (mm)",
    "Right distance (mm)",
]
KINDS = {
    "planted": "time, clutch use and left distance",
    "one metric": "clutch use alone",
    "time only": "log time alone",
    "shuffled": "the planted scores, shuffled",
    "trainee only": "who the trainee is; metrics are personal habits",
}


def generate_table(kind, seed, runs=30, trainees=8):
    """Metrics, scores and trainee names. Metrics share a trainee's skill and habits."""
    rng = np.random.default_rng(seed)
    who = np.arange(runs) % trainees
    skill, bias = rng.normal(size=(2, trainees))[:, who]
    habits, luck = rng.normal(size=(trainees, 7))[who], rng.normal(size=(runs, 7))
    if kind == "trainee only":
        spread = habits + 0.3 * luck
    else:
        spread = -0.5 * skill[:, None] + 0.4 * habits + 0.75 * luck
    metrics = (np.exp(0.35 * spread) * [150, 12, 5, 7, 9, 1800, 2000]).round(1)
    metrics[:, 1:5] = rng.poisson(metrics[:, 1:5])
    time, _, clutch, _, _, left, _ = metrics.T
    planted = 110 - 0.11 * time - 2.4 * clutch - 0.009 * left
    truth = {
        "planted": planted,
        "one metric": 80 - 3 * clutch,
        "time only": 65 - 10 * spread[:, 0],
        "shuffled": rng.permutation(planted),
        "trainee only": 65 + 8 * bias,
    }[kind]
    scores = (truth + 2 * bias + 4 * rng.normal(size=runs)).round(1)
    return metrics, scores, [f"trainee {number + 1}" for number in who]
