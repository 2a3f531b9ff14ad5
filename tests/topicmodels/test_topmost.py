import numpy as np
import pytest
from scipy import sparse

from topicmodels import read_topmost

COUNTS = [[1, 0, 2], [0, 0, 0], [0, 3, 0]]
FILES = {
    "vocab.txt": "été\nGröße\nкот\n",
    "train_labels.txt": "1\n0\n1\n",
    "train_texts.txt": "été кот кот\n\nGröße Größe Größe\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
    sparse.save_npz(tmp_path / "train_bow.npz", sparse.csr_matrix(COUNTS))
    sparse.save_npz(tmp_path / "word_embeddings.npz", sparse.csr_matrix(np.eye(3, 2)))
    return tmp_path


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
    ],
    ids=["clean", "bom", "crlf", "cr", "trailing-space", "no-last-newline", "blank-lines-after"],
)
def test_files_as_people_save_them(folder, save):
    for name, text in FILES.items():
        (folder / name).write_bytes(save(text).encode())
    corpus = read_topmost(str(folder))
    assert corpus.counts.toarray().tolist() == COUNTS
    assert corpus.vocabulary == ("été", "Größe", "кот")
    assert corpus.labels.tolist() == [1, 0, 1]
    assert corpus.texts == ("été кот кот", "", "Größe Größe Größe")
    assert corpus.word_vectors.tolist() == [[1, 0], [0, 1], [0, 0]]


def test_only_vocabulary_and_counts_are_required(folder):
    for name in ("train_labels.txt", "train_texts.txt", "word_embeddings.npz"):
        (folder / name).unlink()
    corpus = read_topmost(folder)
    assert (len(corpus), corpus.labels, corpus.texts, corpus.word_vectors) == (3, None, None, None)


@pytest.mark.parametrize(
    ("text", "labels"), [("1.0e+00\n0\n2.0\n", [1, 0, 2]), ("b\n\na\nb", ["b", "a", "b"])]
)
def test_labels_may_be_floats_or_names(folder, text, labels):
    (folder / "train_labels.txt").write_text(text)
    assert read_topmost(folder).labels.tolist() == labels


def test_counts_too_large_to_be_dense_are_read(tmp_path):
    sparse.save_npz(tmp_path / "train_bow.npz", sparse.eye(1_000_000, 100_000, format="csr"))
    (tmp_path / "vocab.txt").write_text("\n".join(map(str, range(100_000))))
    assert read_topmost(tmp_path).counts.nnz == 100_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.txt", b"word\na\nb\nc\n", "vocab.txt has 4 entries, .* 3 words.* no header"),
        ("vocab.txt", b"a\nb\na\n", "'a' 2 times"),
        ("vocab.txt", "été\na\nb\n".encode("latin-1"), "vocab.txt is not UTF-8"),
        ("vocab.txt", "a\nb\nc".encode("utf-16"), "vocab.txt is not UTF-8"),
        ("train_labels.txt", b"0\n1\n", "train_labels.txt has 2 entries"),
        ("train_texts.txt", b"a\nb\nc\nd\n", "train_texts.txt has 4 entries"),
        ("train_bow.npz", b"", "train_bow.npz is damaged"),
        ("train_bow.npz", b"PK\x03\x04cut short", "train_bow.npz is damaged"),
        ("train_bow.npz", b"1,0,2\n", "train_bow.npz is damaged"),
        ("train_bow.npz", -np.eye(3), "train split .* -1.0 in row 0"),
        ("word_embeddings.npz", np.eye(2), "word_embeddings.npz has 2 entries"),
    ],
)
def test_a_bad_file_is_named(folder, name, content, message):
    if isinstance(content, bytes):
        (folder / name).write_bytes(content)
    else:
        sparse.save_npz(folder / name, sparse.csr_matrix(content))
    with pytest.raises(ValueError, match=message):
        read_topmost(folder)


def test_a_dense_archive_is_told_how_to_be_saved(folder):
    np.savez(folder / "train_bow.npz", COUNTS)
    with pytest.raises(ValueError, match="save_npz"):
        read_topmost(folder)


def test_sentence_embeddings_are_read_and_checked(folder):
    (folder / "with_bert").mkdir()
    path = folder / "with_bert" / "train_bert.npz"
    np.savez(path, np.eye(3, 4))
    assert read_topmost(folder).document_vectors.tolist() == np.eye(3, 4).tolist()
    np.savez(path, np.eye(2, 4))
    with pytest.raises(ValueError, match=r"train_bert\.npz has 2 entries"):
        read_topmost(folder)
    np.savez(path, vectors=np.eye(3, 4))
    with pytest.raises(ValueError, match="lacks the array arr_0"):
        read_topmost(folder)


def test_what_is_missing_is_named(folder):
    with pytest.raises(FileNotFoundError, match=r"test_bow\.npz is missing.*has: train"):
        read_topmost(folder, "test")
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        read_topmost(folder / "vocab.txt")
    (folder / "vocab.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"vocab\.txt is missing"):
        read_topmost(folder)


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [("20NG", (7532, 5000), 20), ("AGNews", (2500, 5000), 4), ("GoogleNews", (11019, 3473), 152)],
)
def test_published_folders(data_dir, name, shape, classes):
    corpus = read_topmost(data_dir / "topmost" / name, "test")
    assert (corpus.counts.shape, len(set(corpus.labels))) == (shape, classes)
