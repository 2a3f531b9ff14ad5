"""Topics as the metrics take them: lists of words."""

from collections.abc import Iterable


def as_topics(topics: Iterable[Iterable[str]], min_words: int) -> list[list[str]]:
    checked = []
    for index, topic in enumerate(topics):
        if isinstance(topic, str):
            raise TypeError(
                f"Topic {index} is the string {topic!r}. Give each topic as a list of words."
            )
        words = list(topic)
        for word in words:
            if not isinstance(word, str):
                raise TypeError(f"Topic {index} holds {word!r}, which is not a string. Give words.")
        if len(words) < min_words or len(set(words)) < len(words):
            raise ValueError(
                f"Topic {index} is {words}. Give {min_words} or more words, with none repeated."
            )
        checked.append(words)
    if not checked:
        raise ValueError("There are no topics to score. Give a list of lists of words.")
    return checked
