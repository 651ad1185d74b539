"""Few texts that classify as well as many: WordNet's definitions of nouns, embedded by a small language model.

It needs Debian's `wordnet-base` (or WNSEARCHDIR set to WordNet 3.0's dictionary folder), and the Python packages
huggingface_hub, kmedoids, onnxruntime and tokenizers (1.0 or later). The model is downloaded from Hugging Face.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from benchmarks.records import RUNS, markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector
from isopt.classifiers import KNearest
from isopt.core._types import Array, Floats, Ints

WORDNET = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2, as ONNX
TOPICS = {  # by the number of WordNet's lexicographer file
    **{4: "act", 5: "animal", 6: "artifact", 8: "body", 10: "communication", 13: "food"},
    **{14: "group", 15: "location", 18: "person", 20: "plant", 26: "state", 27: "substance"},
}
TEXTS_PER_TOPIC = 375
SIZES = (24, 60, 150)
SEEDS = (0, 1)
_BATCH = 64
_RANDOM_DRAWS = 20


def definitions() -> pd.DataFrame:
    """A sample of each topic's definitions, without their examples and without the word that they define."""
    if not (WORDNET / "data.noun").exists():
        raise SystemExit(f"There is no data.noun in {WORDNET}: install wordnet-base, or set WNSEARCHDIR.")
    records = []
    for line in (WORDNET / "data.noun").read_text().splitlines():
        fields, bar, gloss = line.partition(" | ")
        if bar and (topic := TOPICS.get(int(fields.split()[1]))):
            records.append({"text": gloss.partition('; "')[0].strip(), "topic": topic})
    texts = pd.DataFrame(records).drop_duplicates("text")
    return texts.groupby("topic").sample(TEXTS_PER_TOPIC, random_state=0)


def embed(texts: list[str]) -> Floats:
    """The mean of each text's token vectors, at length 1, as float32."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Padding, Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = Padding()  # to the longest of a batch
    encoder = tokenizer.compile()
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    by_length = np.argsort([len(text) for text in texts])  # so that a batch has little padding
    sums = []
    for first in range(0, len(texts), _BATCH):
        encoded = encoder.encode_batch([texts[row] for row in by_length[first : first + _BATCH]])
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        tokens = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        sums.append((tokens * mask[:, :, None]).sum(axis=1))
    return normalize(np.vstack(sums))[np.argsort(by_length)].astype(np.float32)


@cache
def table() -> tuple[Floats, Array]:
    texts = definitions()
    path = RUNS / "wordnet.npy"
    if not path.exists():
        RUNS.mkdir(exist_ok=True)
        np.save(path, embed(texts["text"].tolist()))
    return np.load(path), texts["topic"].to_numpy(str)


def medoids(X: Floats, y: Array, per_topic: int) -> Ints:
    from kmedoids import fasterpam

    chosen = []
    for topic in TOPICS.values():
        rows = np.flatnonzero(y == topic)
        distances = pairwise_distances(X[rows], metric="cosine")
        chosen.append(rows[fasterpam(distances, per_topic, random_state=0, n_cpu=1).medoids])
    return np.concatenate(chosen)


def measure(size: int, seed: int) -> list[dict]:
    X, X_test, y, y_test = train_test_split(*table(), test_size=1 / 3, random_state=seed)
    rng = np.random.default_rng(seed)
    per_topic = size // len(TOPICS)

    def accuracy(rows: Ints | slice, k: int = 1) -> float:
        return 100 * KNearest(k, distance="cosine").fit(X[rows], y[rows]).score(X_test, y_test)

    def random_rows() -> Ints:
        return np.concatenate([rng.permutation(np.flatnonzero(y == topic))[:per_topic] for topic in TOPICS.values()])

    selector = ColumnGenerationSelector(KNearest(1, distance="cosine"), max_size=size, guard=False, random_state=seed)
    selector.fit(X, y)
    record = {
        "texts kept": size,
        "isopt": accuracy(selector.sample_indices_),
        "medoids": accuracy(medoids(X, y, per_topic)),
        "random": np.mean([accuracy(random_rows()) for _ in range(_RANDOM_DRAWS)]),
        "all texts": accuracy(slice(None)),
        "all texts, 15 neighbours": accuracy(slice(None), 15),
        "topic means": 100 * NearestCentroid().fit(X, y).score(X_test, y_test),
    }
    return [record]


def main() -> None:
    run_missing("embeddings", measure, [(size, seed) for seed in SEEDS for size in SIZES])
    publish(
        "embeddings",
        "# Few texts, by their embeddings",
        f"Made by `python -m benchmarks.embeddings`. {len(TOPICS) * TEXTS_PER_TOPIC:,} definitions of nouns from "
        f"WordNet 3.0 (Princeton University), {TEXTS_PER_TOPIC} from each of {len(TOPICS)} of its topics, embedded "
        "in 384 numbers by all-MiniLM-L6-v2. Test accuracy in percent of one nearest neighbour under the cosine "
        f"distance, as the mean of {len(SEEDS)} splits with a third for testing and the guard off. Medoids "
        "(FasterPAM) and random texts are taken equally from each topic. The topic means are not real texts.",
        markdown(stored("embeddings").groupby("texts kept").mean()),
    )


if __name__ == "__main__":
    main()
