"""``topicmodels transform``."""

import warnings
from argparse import Namespace

from topicmodels._commands._input import check_spares_input, load_model, read_input
from topicmodels._commands._outcome import Outcome
from topicmodels._commands._tables import (
    DOCUMENTS_FILE,
    GROUPS_FILE,
    TOPICS_FILE,
    build_groups_table,
    describe_unknown,
    describe_unplaced,
    write_csv,
)
from topicmodels._estimator._archive import MODEL_FILE
from topicmodels._overwrite import OutputFiles


def run(options: Namespace) -> Outcome:
    is_file = options.out.suffix.lower() == ".csv"
    out = options.out if is_file else options.out / DOCUMENTS_FILE
    check_spares_input(options, [out])
    if (
        out.name in (DOCUMENTS_FILE, TOPICS_FILE, GROUPS_FILE)
        and out.with_name(MODEL_FILE).exists()
    ):
        raise ValueError(f"{out} belongs to the fit in that folder. Choose another --out.")
    fitted = load_model(options).viewed(min_fit=options.min_fit)
    given, files = read_input(options, fitted), {"documents": out}
    groups = out.with_name(f"{out.stem}-{GROUPS_FILE}" if is_file else GROUPS_FILE)
    if given.columns.groupings:
        files["groups"] = groups
    elif groups.exists():
        warnings.warn(f"{groups} is left as it was, and is not of these documents.", stacklevel=1)
    names = [path.name for path in files.values()]
    check_spares_input(options, list(files.values()))
    output = OutputFiles("transform", out.parent, names, options.overwrite)
    output.check()
    findings = given.examined_by(fitted, options)
    if findings.n_empty == len(findings.corpus):
        warnings.warn(describe_unknown(findings, options.file), stacklevel=1)
    with output.stage() as staging:
        write_csv(staging / out.name, *given.build_table(findings))
        if "groups" in files:
            counts = build_groups_table(given.columns.groups(findings), findings)
            write_csv(staging / groups.name, *counts)
    facts = {
        **given.facts(),
        "n_documents": len(findings.corpus),
        "n_empty": findings.n_empty,
        "n_unplaced": findings.n_unplaced,
        "documents_per_topic": findings.sizes.tolist(),
        "files": {role: str(path.resolve()) for role, path in files.items()},
    }
    wrote = f"Wrote {' and '.join(map(str, files.values()))}"
    return Outcome(facts, "\n".join([given.description, *describe_unplaced(findings), wrote]))
