"""python -P -m engine.training.umap_map RUN SPLIT writes the split's UMAP to stdout, as .npy."""

import io
import os
import sys
from pathlib import Path

import numpy as np

from ..analysis.embedding import map_rows, principal_components
from ..runs.folder import Run

if __name__ == "__main__":
    os.nice(10)
    from umap import UMAP

    outputs, split = Run(Path(sys.argv[1])).outputs(), sys.argv[2]
    features = outputs.features(split)
    assert features is not None
    sample = features[map_rows(outputs.labels(split))]
    reduced = principal_components(sample, min(50, sample.shape[1]))
    points = UMAP(
        n_neighbors=min(15, len(sample) - 1), min_dist=0.3, init="pca", random_state=0, n_jobs=1
    ).fit_transform(reduced)
    buffer = io.BytesIO()
    np.save(buffer, points)
    sys.stdout.buffer.write(buffer.getvalue())
