"""Answers one JSON request on stdin with NumPy, SciPy, scikit-learn or shap."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shap  # type: ignore[import-untyped]
from scipy import stats  # type: ignore[import-untyped]
from sklearn.ensemble import RandomForestRegressor  # type: ignore[import-untyped]

Json = dict[str, Any]
ALTERNATIVES = ("less", "greater", "two-sided")


def status_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


def measured(work: Callable[[], Any], repeats: int) -> tuple[Any, Json]:
    """The work's result, its least time, and the process's peak memory so far."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, {"seconds": min(seconds), "peak": status_bytes("VmHWM:")}


def fit(request: Json) -> Json:
    rows, targets = np.array(request["rows"]), np.array(request["targets"])
    idle = status_bytes("VmRSS:")

    def grow(seed: int) -> Any:
        forest = RandomForestRegressor(request["trees"], random_state=seed, n_jobs=1)
        return forest.fit(rows, targets)

    _, cost = measured(lambda: grow(0), request["repeats"])
    held_out = request["held_out_rows"], request["held_out_targets"]
    scores = [grow(seed).score(*held_out) for seed in range(request["repeats"])]
    return {"r_squared": scores, "cost": cost, "idle": idle}


def shap_tree(nodes: list[list[float]], trees: int) -> Json:
    left, right, column, threshold, value, cover = np.array(nodes).T
    return {
        "children_left": left.astype(np.int32),
        "children_right": right.astype(np.int32),
        "children_default": left.astype(np.int32),
        "features": column.astype(np.int32),
        "thresholds": threshold.copy(),
        "values": value.reshape(-1, 1) / trees,
        "node_sample_weight": cover.copy(),
    }


def explain(request: Json) -> Json:
    trees = [shap_tree(nodes, len(request["trees"])) for nodes in request["trees"]]
    explainer = shap.TreeExplainer({"trees": trees})
    rows, repeats = np.array(request["rows"]), request["repeats"]
    values, values_cost = measured(
        lambda: explainer.shap_values(rows, check_additivity=False), repeats
    )
    answer = {"values": values.tolist(), "values_cost": values_cost}
    if count := request["pair_rows"]:
        pairs, cost = measured(
            lambda: explainer.shap_interaction_values(rows[:count]), 1
        )
        answer |= {"pairs": pairs.tolist(), "pairs_cost": cost}
    return answer


def statistics(request: Json) -> list[Json]:
    def answer(a: list[float], b: list[float]) -> Json:
        tests = [stats.levene(a, b)]
        fitted = stats.norm(np.mean(a), np.std(a, ddof=1))
        tests.append(stats.kstest(a, fitted.cdf))
        for side in ALTERNATIVES:
            tests.append(stats.ttest_1samp(a, b[0], alternative=side))
            tests.append(stats.ttest_ind(a, b, alternative=side))
            tests.append(stats.ttest_ind(a, b, equal_var=False, alternative=side))
        return {
            "tests": [[test.statistic, test.pvalue] for test in tests],
            "quantiles": np.quantile(a, request["shares"]).tolist(),
        }

    return [answer(a, b) for a, b in request["samples"]]


def components(request: Json) -> list[Json]:
    def answer(rows: Any) -> Json:
        standard = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
        _, singular, axes = np.linalg.svd(standard, full_matrices=False)
        variances = singular**2 / (len(rows) - 1)
        kept = np.searchsorted(variances.cumsum() / variances.sum(), request["share"])
        axes = np.array([a * np.sign(a[np.abs(a).argmax()]) for a in axes[: kept + 1]])
        return {
            "variances": variances[: kept + 1].tolist(),
            "scores": (standard @ axes.T).tolist(),
        }

    return [answer(np.array(rows)) for rows in request["tables"]]


def main() -> None:
    commands: dict[str, Callable[[Json], object]] = {
        "fit": fit,
        "explain": explain,
        "statistics": statistics,
        "components": components,
    }
    json.dump(commands[sys.argv[1]](json.load(sys.stdin)), sys.stdout)


if __name__ == "__main__":
    main()
