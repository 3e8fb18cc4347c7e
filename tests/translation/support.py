from tests.support import Run

TINY = (
    "model.embedding_size=8",
    "model.encoder={size: 8, layers: 1, heads: 2, dropout: 0.1}",
    "model.decoder={size: 8, layers: 1, heads: 2, dropout: 0.1}",
    "batching.max_tokens=150",
    "decode.max_length_ratio=1",
    "train={max_updates: 8, eval_every: 4, log_every: 2, keep_last: 9, device: cpu, precision: fp32}",
)


class TextRun(Run):
    config = "spoken_to_written"


def write_pairs(folder, splits, endings=("src", "tgt"), save=str.encode):
    folder.mkdir(exist_ok=True)
    for split, pairs in splits.items():
        for side, ending in enumerate(endings, 1):
            text = "".join(f"{pair[side]}\n" for pair in pairs)
            (folder / f"{'valid' if split == 'dev' else split}.{ending}").write_bytes(save(text))
    return folder
