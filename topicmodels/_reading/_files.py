"""One document a file, from a folder or from an archive of one, which is never unpacked."""

from collections import Counter
from collections.abc import Hashable
from pathlib import Path, PurePosixPath

from topicmodels._reading._columns import fold
from topicmodels._reading._documents import Account, Documents, Request, counted, list_columns
from topicmodels._reading._members import Unfollowed, in_folder, in_tar, in_zip, is_hidden
from topicmodels._reading._opening import as_text_file, extension, undecodable

_TEXT_EXTENSIONS = ("", ".txt", ".text", ".md", ".rst")


def read_files(path: Path, request: Request, account: Account) -> Documents:
    requested = [*list_columns(request.label_column), *request.keep]
    if unknown := [name for name in requested if fold(name) != "folder"]:
        raise ValueError(
            f"files have no column {unknown[0]!r}. All that --label-column, --keep and --by can "
            'name is "folder", the folder that each is in.'
        )
    members = in_folder if path.is_dir() else in_zip if extension(path) == ".zip" else in_tar
    contents: dict[Hashable, str] = {}
    texts: dict[PurePosixPath, str] = {}
    skipped: Counter[str] = Counter()
    unfollowed = Unfollowed()
    for member in members(path, unfollowed):
        if is_hidden(member.name):
            continue
        name = PurePosixPath(member.name)
        kind = extension(name) if members is in_folder else name.suffix.lower()
        # Numbered files, such as "message.0042", have no real extension.
        if kind not in _TEXT_EXTENSIONS and not kind[1:].isdecimal():
            skipped[kind] += 1
            continue
        try:
            if member.content not in contents:
                with as_text_file(member.open(), request.encoding) as file:
                    contents[member.content] = file.read()
            texts[name] = contents[member.content]
        except UnicodeError as error:
            raise ValueError(f"{name} {undecodable(request.encoding)}") from error

    others = ", ".join(f"{times:,} {kind}" for kind, times in skipped.most_common(5))
    if skipped and not texts:
        raise ValueError(
            f"it holds no text files, only {others}. Give a folder of .txt files or, for a table, "
            "the file itself, unpacked."
        )
    if unfollowed.broken and not texts:
        raise ValueError(f"it holds only {_broken_links(unfollowed.broken)}")
    account.source.append("text files, one document each")
    account.skipped(skipped.total(), "file", "of other kinds")
    account.skipped(len(unfollowed.broken), "link", "that cannot be followed")
    account.skipped(len(unfollowed.repeated), "link", "back to folders that are read anyway")
    if skipped:
        account.doubts.append(f"left out files that are not plain text: {others}.")
    if unfollowed.broken:
        account.doubts.append(f"left out {_broken_links(unfollowed.broken)}")
    names = sorted(texts)
    folders = [name.parent.name for name in names]
    asked_as = {n: "folder" for n in request.keep + request.keep_if_there if fold(n) == "folder"}
    return Documents(
        [texts[name] for name in names],
        None if request.label_column is None else folders,
        list(map(str, names)),
        columns={"folder": folders.copy()} if asked_as else {},
        asked_as=asked_as,
    )


def _broken_links(names: list[str]) -> str:
    return (
        f"{counted(len(names), 'link')} that cannot be followed, such as {names[0]}. Put a copy of "
        "the file or folder in each link's place."
    )
