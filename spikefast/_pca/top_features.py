"""The features that each component moves most."""

from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats, Records, records


def top_feature_table(
    scores: Floats, components: Floats, scales: Floats, feature_names: Any, n: int
) -> Records:
    """Up to n rows for each component, the largest effect first.

    The components describe the features times their scales. So one standard deviation of a score
    changes a feature's transformed value by sd(score) x loading / scale.
    """
    used = np.flatnonzero(scales > 0)
    score_sds = scores.std(axis=0, ddof=1)
    effects = score_sds[:, None] * components[:, used] / scales[used]
    top = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :n]
    features = used[top.ravel()]
    return records(
        {
            "component": np.repeat(np.arange(1, len(components) + 1), top.shape[1]),
            "feature": features if feature_names is None else np.asarray(feature_names)[features],
            "effect": np.take_along_axis(effects, top, axis=1).ravel(),
        }
    )
