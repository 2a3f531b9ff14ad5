"""Which words are counted: names, phrases, and text from web pages and PDFs."""

import json
import pickle
import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from topicmodels import Vectorizer

pytestmark = pytest.mark.filterwarnings("error")


def words(text, language=None, **options):
    return " ".join(next(Vectorizer(language, **options).tokens([text])))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "5G, (3D) 4K 2FA 3Com's #5G 4G/5G 3D-printed 5g",
            "5g 3d 4k 2fa 3com 5g 4g 5g 3d printed 5g",
        ),
        ("C++ C/C++, C++17 C#. F# g++", "c++ c++ c++ c# f# g++"),
        ("R&D R&amp;D AT&T's (S&P) M&A-driven", "r&d r&d at&t s&p m&a driven"),
        ("1990s 3rd 2ND 5PM 8AUG 2015-02-03T10 3:5A", ""),
        ("$5M £3B 2.5M 600M 5kg 4GB 10K 5m 2X", ""),
        ("5F3A9C 7E21 4B-2291 WWW.A.ORG/5G ?a=b&c=d", ""),
        ("law&order great++ x+y a#b M=3A;<7F^C#", "law order great"),
    ],
)
def test_names_with_digits_and_symbols_count_and_quantities_do_not(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    "page",
    [
        '<style>td {color: red}</style><td class="cell" nowrap>late ferry</td>',
        "<SCRIPT async src=x.js>if (aa<bb) run('<p>hi')</SCRIPT>late <hr noshade> ferry",
        "<!DOCTYPE html><?xml version='1.0'?><!-- old <b>note</b> -->late<![CDATA[ferry]]>",
        "<button disabled>late</button><img alt='big > boat' hidden\n title = \"sea\">ferry",
        "<o:p>late</o:p><my-card open>fer<wbr>ry</my-card>",
        "&lt;div class=&quot;note&quot;&gt;late&lt;br /&gt;ferry&lt;/div&gt;",
        "late p.MsoNormal, li.MsoNormal\n {margin:0in; font-family:Calibri;} td{color:red} ferry",
        "late ferry <style>body {font-size: 2em}",
    ],
)
def test_a_web_page_leaves_only_its_text(page):
    assert words(page) == "late ferry"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if aa<bb and cc=dd then ee>ff", "if aa bb and cc dd then ee ff"),
        ("put the <script> last <!-- or first", "put the last or first"),
        ("see {note: the appendix} and {text: this}", "see note the appendix and text this"),
    ],
)
def test_prose_that_resembles_markup_stays(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("inter-\nnational Eco\u2010 \r\n nomy", "international economy"),
        ("co\u00ad\noperate co\ufffeoperate", "cooperate cooperate"),
        ("signiﬁ cant ﬂ ow staﬀ room", "significant flow staff room"),
        ("Schr¨odinger (cid:12)cat", "schrödinger cat"),
        ("eco- nomy economy", "economy economy"),
        ("bad- service", "bad service"),
        ("well-\nknown well-known", "well known well known"),
        ("out-of-\ndate state-\nof-art", "out of date state of art"),
        ("anti-\nAmerican NATO-\nled pre-\nand post", "anti american nato led pre and post"),
        ("end-\n\nnext item -\nother", "end next item other"),
    ],
)
def test_words_that_typesetting_broke_are_whole(text, expected):
    assert words(text) == expected


def test_a_ligature_may_end_an_italian_word():
    assert words("fotograﬁ famosi", "it") == "fotografi famosi"


@pytest.mark.parametrize(
    ("stop_word", "text", "expected"),
    [
        ("COVID-19", "Covid-19, covid 19 and covid tests", "and covid tests"),
        ("et al.", "Doe et\nal. met Al", "doe met al"),
        ("e-mail", "E-mail the mail", "the mail"),
        ("New York", "New York's new mayor of York", "new mayor of york"),
        ("[No abstract available]", "No abstract available. Abstract art", "abstract art"),
        ("McDonald’s", "McDonald's hired McDonald", "hired mcdonald"),
        (" etc. ", "cats etc", "cats"),
        ("C++", "C++ and C#", "and c#"),
        ("2FA 1", "2FA 1 or 2FA", "or 2fa"),
        ("---", "cats --- dogs", "cats dogs"),
    ],
)
def test_a_stop_word_is_split_as_the_text_is(stop_word, text, expected):
    assert words(text, stop_words=[stop_word]) == expected


def test_a_file_joins_a_phrase_with_hyphens(tmp_path):
    (tmp_path / "stop.txt").write_text("new-york\nred bus\n")
    assert words("New York new red car", stop_words=tmp_path / "stop.txt") == "new car"


def test_a_languages_phrases_are_dropped_too():
    assert words("bao giờ mèo", "vi") == "mèo"


def test_phrases_with_the_users_tokenizer():
    assert words("Doe ET al. al.", tokenizer=str.split, stop_words=["et al."]) == "Doe al."
    with pytest.warns(UserWarning, match="never be counted, such as 'new york'"):
        Vectorizer(tokenizer=str.split, vocabulary=["cat", "new york"]).fit_transform(["cat"])


def test_a_vocabularys_entries_are_split_as_the_text_is():
    vocabulary = ["New York", "york", "covid-19", "vitamin c", "state_of_the_art", "1990", "#ai"]
    text = "New York's COVID-19 in 1990: vitamin C, vitamin D, state-of-the-art #AI, York, covid"
    counts = Vectorizer(vocabulary=vocabulary).fit_transform([text])
    assert counts.toarray().tolist() == [[1, 2, 1, 1, 1, 1, 1]]


def test_phrases_are_counted_as_scikit_learns_ngrams_are():
    chance = random.Random(0)
    texts = [" ".join(chance.choices(["aa", "bb", "cc", "dd"], k=9)) for _ in range(30)]
    theirs = CountVectorizer(ngram_range=(1, 3))
    expected = theirs.fit_transform(texts)
    ours = Vectorizer(None, vocabulary=theirs.get_feature_names_out())
    assert (ours.fit_transform(texts) != expected).nnz == 0


def test_entries_that_cannot_be_counted_are_named():
    with pytest.warns(UserWarning, match="3 of the .* '#ai', '@united', '!!'"):
        counts = Vectorizer(vocabulary=["#ai", "ai", "@united", "!!"]).fit_transform(["#AI"])
    assert counts.toarray().tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize("vocabulary", [None, ["york", "e-mail", "5g"]])
def test_a_stored_vectorizer_keeps_todays_rules(vocabulary):
    texts = ["New York 5G e-mail", "York dog's's inter-\nnational dog's"]
    vectorizer = Vectorizer(stop_words=["new york"], vocabulary=vocabulary)
    counts = vectorizer.fit_transform(texts)
    loaded = Vectorizer.from_config(json.loads(json.dumps(vectorizer.config())))
    for stored in (vectorizer, loaded, pickle.loads(pickle.dumps(vectorizer))):
        assert (stored.transform(texts) != counts).nnz == 0
    assert counts[:, [vectorizer.vocabulary.index("york")]].sum() == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sci-ﬁ movies", "sci fi movies"),
        ("first-\nor second-class", "first or second class"),
        ("List&lt;String&gt; works", "list string works"),
        ("the ferry {color: red} left", "the ferry left"),
        ("5G;LTE|R&D", "5g lte r&d"),
    ],
)
def test_cleaning_takes_no_ordinary_word_with_it(text, expected):
    assert list(Vectorizer(language="none").tokens([text])) == [expected.split()]
