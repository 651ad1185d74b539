"""Real worker processes on the loopback interface."""

import joblib
import numpy as np
import pytest

from isopt import ColumnGenerationSelector
from isopt.scoring._batches import Evaluator

distributed = pytest.importorskip("distributed")


def test_a_cluster_gets_the_data_once_and_survives_a_killed_worker(mixed, monkeypatch):
    selector = ColumnGenerationSelector(score_on="training", guard=False, max_rounds=4, pool_size=64, random_state=0)
    expected = selector.fit(*mixed).result_
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        sent, times_sent, executed, send = [], [], [], Evaluator.__reduce_ex__
        monkeypatch.setattr(Evaluator, "__reduce_ex__", lambda *arguments: sent.append(1) or send(*arguments))

        def kill_a_worker(finished):
            times_sent.append(len(sent))
            if finished.number == 2:
                executed.extend(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
                [holder] = {workers[0] for key, workers in client.who_has().items() if "kernel_and_data" in key}
                next(w for w in cluster.workers.values() if w.worker_address == holder).process.process.kill()

        with joblib.parallel_config(backend="dask"):
            result = selector.set_params(callback=kill_a_worker).fit(*mixed).result_
    assert sum(executed) > 0
    assert len(set(times_sent[:2])) == 1  # the batches of the second round did not carry the data
    assert np.array_equal(result.sample_indices, expected.sample_indices)
    assert result.history.equals(expected.history)
