from kospeech.corpora import CorpusSettings, read_corpus


def create(root, clips="", documents=None):
    for name, content in {**dict.fromkeys(clips.split(), ""), **(documents or {})}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def read(*sources, **settings):
    return read_corpus(sources, CorpusSettings(**settings))


def texts(corpus):
    return {utterance.id: utterance.raw_text for utterance in corpus.utterances}


def reasons(corpus):
    return sorted((rejection.id, rejection.reason) for rejection in corpus.rejections)
