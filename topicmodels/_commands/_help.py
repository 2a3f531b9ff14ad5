"""What each command's help says below its flags. It is ASCII, which every console can show."""

from textwrap import fill, indent

_WIDTH = 76

_OVERVIEW = {
    "to begin": ["topicmodels fit reviews.csv --topics 20 --out topics"],
    "output": [
        "Results go to standard output, as JSON with --json, where 'read' says what was read. "
        "Progress goes to standard error, unless you pass --quiet. A mistake, a full disk, a lack "
        "of memory or a diverged fit gets one line and the exit status 1. A malformed flag gets 2."
    ],
}
_FILES = {
    "files": [
        "topics.csv has the columns topic (from 0), documents, share, npmi, words, any stability, "
        "name, drop and merged.",
        "documents.csv has a row for each input row: row (from 1), the kept columns, name and "
        "label where they are known, topic, any name_of_topic, empty, the opening of the text, "
        "fit, source_row (the row or line in FILE, if it has those), and the proportions topic_0, "
        "topic_1 and so on. A document with no word that was counted has the topic -1 and equal "
        "proportions.",
        "groups.csv has the columns by, group, topic, name, documents and share. A share is of "
        "the group's documents that have a topic.",
        "The tables are UTF-8 with a byte-order mark, for Excel. An apostrophe is inserted before "
        "=, +, - or @ at the start of a text, and after a semicolon, bar, tab or line break in "
        "it. That applies to kept columns too, but not to a cell that is a negative number. "
        "A NUL becomes U+FFFD. A table that is too large for Excel gets a warning.",
    ],
}
_SAFETY = {
    "replacing and resuming": [
        "The files replace earlier ones together, once all are written. Even if the process is "
        "killed, a whole model.npz is in place, old or new, and beside no file of the other run. "
        "The next write into the folder brings back any missing file, and removes the hidden "
        "folder .unfinished-*.",
        "Without --overwrite, a file that fit did not write, or that you have modified, is "
        "refused before training. A topics.csv with your names or columns is saved as "
        "topics-earlier.csv instead, or as topics-earlier-2.csv and so on.",
        "After an interruption, a full disk or a lack of memory, the same command resumes from "
        "its checkpoint-*.pt. A fit deletes its own checkpoint when it finishes or diverges. It "
        "keeps those of other fits, and lists them.",
    ],
}
_COLUMNS = {
    "columns and groups": [
        "Repeat --text-column to join several columns into one document. A name that the header "
        "repeats stands for all of its columns.",
        "--keep copies columns as they are written. One that has the title of one of ours gets "
        "input_ in front. --by groups by value, whatever the letter case. --by sent:day groups "
        "dates by hour, day, week (named by its Monday), month, quarter or year. Give either flag "
        "with no column to clear what the model remembers.",
        "A date such as 24/02/2015 settles for its whole column that the day comes first. If none "
        "does, write sent:day:dayfirst, sent:day:monthfirst, or a format such as "
        "sent:day:%d/%m/%Y. Times count as they are written, whatever their zone. Unix times are "
        "read as UTC, and years of two digits as 1969 to 2068.",
        "Missing values, and a few unreadable or stray dates, form a last group with no name. "
        "There can be up to 2,000 groups.",
    ],
}
_STEERING = {
    "seed words and stability": [
        "The file of --seed-words may also be a table with the columns name and words. Each "
        "subject becomes a named topic of the mixture, centred on the documents that hold its "
        "words. If too few of those end in it, try --option seed_weight=2. The other topics are "
        "numbered by size.",
        "Each further fit of --stability has another seed and four fifths of the documents. A "
        "topic's stability runs from 0 to 1, and below 0.5 the report marks it as shaky.",
    ],
}
_TOPMOST = {
    "a TopMost folder as FILE": [
        "It needs vocab.txt, with one word a line, and SPLIT_bow.npz, which holds documents x "
        "words counts from scipy.sparse.save_npz. It may have SPLIT_labels.txt, SPLIT_texts.txt "
        "(tokens, which coherence in a window needs), word_embeddings.npz (sparse, with a row for "
        "each word and zeros for an unknown one) and with_bert/SPLIT_bert.npz (from numpy.savez, "
        "with a row for each document)."
    ],
}
_EDITING = {
    "names": [
        "The command reads what you have typed in DIR/topics.csv, and then NAMES, which is a CSV "
        "or xlsx table with the columns topic and name. Topics that a table leaves out stay as "
        "they are. 'yes' under drop gives a topic's documents -1, and clears its name.",
        "Topics of one name merge into the first, whose word scores and stability become its "
        "parts' means, weighted by size. A row's name also goes to the topics under merged. To "
        "part them, give each a row of its own.",
        "The fit's documents are read again, and the tables are rewritten with the columns "
        "that you added. A table with any other change is first saved as NAME-earlier.csv.",
    ],
}
_RECALLING = {
    "how FILE is read": [
        "The model remembers the column that fit read and its reading flags, unless it was saved "
        "in format 1. A flag that you give takes the place of the fit's.",
        "All the flags apply to a file of the same extension or --format, where JSON and JSON "
        "Lines count as one. To another format, only those for columns, header and records apply. "
        "A folder, or a file of lines, is read as it is. After a fit on the lines of a .txt file, "
        "another is read as lines too.",
        "A table that lacks the fit's text column is refused: select one with --text-column. A "
        "file that lacks the label column is read without labels.",
    ],
}
_TOKENIZER = {
    "tokenizer": [
        "Opening a model never imports its tokenizer, so give the fit's --tokenizer again. "
        "Another name is refused, and you are warned if the function now splits words differently."
    ],
}
_SCORES = {
    "scores": [
        "Every score of words takes ten a topic. npmi counts whole documents of the input, whereas "
        "--coherence c_npmi has a window of 10 words. td is the share of top words that only one "
        "topic has. NMI and purity need --label-column."
    ],
}
_COMPARING = {
    "runs": [
        "There is a run for each model, solver, number of topics and seed. By default, ECRTM's "
        "solvers are compared over three seeds. With several --topics, the default model is "
        "fitted once for each, with --stability 3.",
        "The scores are of the training documents. In a TopMost folder with a test split, NMI, "
        "purity and perplexity are of that split. A run that diverges is left out, with a warning. "
        "--out is rewritten after each run, so an interruption loses none that has finished.",
    ],
}
_NOTES: dict[str, dict[str, list[str]]] = {
    "topicmodels": _OVERVIEW,
    "fit": _FILES | _COLUMNS | _STEERING | _SAFETY | _TOPMOST,
    "edit": _EDITING | _COLUMNS,
    "ask": {"answer": ["It names up to three topics, or says that none fits."]} | _TOKENIZER,
    "transform": {
        "files": [
            "The table has the form of fit's documents.csv. With --out new.csv, any groups go to "
            "new-groups.csv. See 'topicmodels fit --help' for the columns and for --by."
        ]
    }
    | _RECALLING
    | _TOKENIZER,
    "evaluate": _SCORES | _RECALLING | _TOKENIZER,
    "compare": _COMPARING | _SCORES,
    "demo": {"installing": ['In a clone of gradcombine, run: pip install ".[demo]"']},
}


def notes_for(command: str) -> str:
    return "\n\n".join(
        f"{title}:\n" + indent("\n\n".join(map(_wrapped, paragraphs)), "  ")
        for title, paragraphs in _NOTES[command].items()
    )


def _wrapped(paragraph: str) -> str:
    return fill(paragraph, _WIDTH, break_on_hyphens=False)  # Or a flag could be cut in two.
