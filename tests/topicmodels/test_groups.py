"""Groups and periods, against pandas."""

import os
import re
import shlex
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil.parser import parser
from numpy.testing import assert_array_equal

from topicmodels._data._corpus import Corpus
from topicmodels._findings import Findings
from topicmodels._groups import Grouping, group_records, split_by
from topicmodels._reading import read_documents

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SECONDS = np.random.default_rng(0).integers(0, 70 * 86400, 80)
MOMENTS = pd.Series(pd.Timestamp("2015-12-25") + pd.to_timedelta(SECONDS, "s"))
PANDAS = {
    "hour": ("h", "%Y-%m-%d %H:00"),
    "day": ("D", "%Y-%m-%d"),
    "week": ("W", None),
    "month": ("M", "%Y-%m"),
    "quarter": ("Q", "%Y-Q%q"),
    "year": ("Y", "%Y"),
}


def groups_of(cells, period=None):
    grouping = Grouping.of("sent", cells, period)
    return [grouping.values[index] for index in grouping.indices]


def check_periods(cells, moments, period):
    code, form = PANDAS[period.partition(":")[0]]
    periods = pd.PeriodIndex(moments, freq=code)
    span = pd.period_range(periods.min(), periods.max())
    names = span.strftime(form) if form else span.start_time.strftime("%Y-%m-%d")
    grouping = Grouping.of("sent", cells, period)
    assert grouping.values == tuple(names)
    assert_array_equal(grouping.indices, span.get_indexer(periods))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("airline", ("airline", None)),
        ("day", ("day", None)),
        ("dc:date", ("dc:date", None)),
        ("dc:date: Week", ("dc:date", "week")),
        ("time:day:month", ("time:day", "month")),
        ("3:day:DayFirst", ("3", "day:dayfirst")),
        ("a:b:hour:%d/%m/%Y:%H:%M", ("a:b", "hour:%d/%m/%Y:%H:%M")),
    ],
)
def test_split_by(text, expected):
    assert split_by(text) == expected


@pytest.mark.parametrize("period", PANDAS)
def test_periods_agree_with_pandas(period):
    check_periods(MOMENTS, MOMENTS, period)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S-08:00",
        "%Y/%m/%d %H:%M:%S EST",
        "%d-%m-%Y %H:%M",
        "%d.%m.%y, %H:%M",
        "%m/%d/%y %I:%M %p",
        "%I:%M%p %m/%d/%Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y at %I %p",
        "%d-%b-%y %H:%M",
        "%Y%m%dT%H%M%S-05:00",
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
        "%Y-%m-%d %H:%M:%S America/New_York",
        "%Y%m%d%H%M%S",
    ],
)
def test_the_usual_formats(form):
    check_periods(MOMENTS.dt.strftime(form), MOMENTS, "hour")


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS.to_numpy("datetime64[ns]"),
        MOMENTS.dt.tz_localize("Asia/Tokyo"),
        [moment.to_pydatetime() for moment in MOMENTS],
        MOMENTS.to_numpy("datetime64[s]").astype(int) + 0.5,
        MOMENTS.to_numpy("datetime64[ms]").astype(int),
    ],
    ids=["numpy", "zoned", "datetime", "seconds", "milliseconds"],
)
def test_pythons_own_dates(cells):
    check_periods(cells, MOMENTS, "hour")


@pytest.mark.parametrize(
    ("form", "style"),
    [("%y%m%d %H%M", "%y%m%d %H%M"), ("%y/%d/%m %I:%M %p", "%y/%d/%m"), ("%j %Y %H", "%j %Y %H")],
)
def test_an_explicit_format(form, style):
    check_periods(MOMENTS.dt.strftime(form), MOMENTS, f"hour:{style}")


def test_a_format_lets_true_dates_by():
    assert groups_of(["01/02/2015", date(2015, 1, 2)], "day:%d/%m/%Y") == [
        "2015-02-01",
        "2015-01-02",
    ]


@pytest.mark.parametrize("period", [None, "year"])
def test_every_missing_value_is_the_last_group(period):
    missing = [None, np.nan, np.float32("nan"), pd.NaT, pd.NA, np.datetime64("NaT", "s"), "", " "]
    grouping = Grouping.of("sent", [*missing, 2015, 2015.0, "2015", np.int16(2015)], period)
    assert grouping.values == ("2015", "")
    assert grouping.indices.tolist() == [1] * len(missing) + [0] * 4


def test_spellings_are_one_group_and_words_for_nothing_are_values():
    cells = ["delta", "NA", " Delta", "Delta ", "None", "cafe\u0301", "Café", "Café"]
    assert Grouping.of("by", cells).values == ("Café", "Delta", "NA", "None")


def test_entities_and_mojibake_do_not_split_a_group():
    grouping = Grouping.of("firm", ["AT&amp;T", "AT&T", "at&#38;t", "CafÃ©", "Café", "SÃO JOÃO"])
    assert grouping.values == ("AT&T", "Café", "SÃO JOÃO")
    assert grouping.indices.tolist() == [0, 0, 0, 1, 1, 2]


def test_one_cell_settles_the_order_for_the_column_and_for_next_week():
    assert groups_of(["01/02/2015", "13/02/2015", "2015-03-04"], "month")[::2] == [
        "2015-02",
        "2015-03",
    ]
    settled = Grouping.of("sent", ["01/02/2015", "02/13/2015"], "day")
    assert (settled.by, settled.period) == ("sent:day", "day:monthfirst")
    assert groups_of(["03/01/2015"], settled.period) == ["2015-03-01"]
    assert groups_of(["01/02/2015", "01/02/69"], "year") == ["2015", "1969"]
    assert groups_of(["02/02/2015"], "day") == ["2015-02-02"]


@pytest.mark.parametrize(
    ("cells", "cause", "cured"),
    [
        (["01/02/2015", "03/02/2015"], "whether '01/02/2015' has its day", "2015-02-01"),
        (["13-02-15", "13-02-16"], "begin or end with its year", "2013-02-15"),
        (["14/02/2015", "02/13/2015"], "'14/02/2015' has its day first", "2015-02-14"),
    ],
)
def test_an_unsettled_order_is_refused_with_a_cure_that_works(cells, cause, cured):
    with pytest.raises(ValueError, match=cause) as error:
        Grouping.of("sent", cells, "day")
    (flag,) = shlex.split(re.search(r"--by (\S+)", str(error.value))[1])
    assert groups_of(cells[:1], split_by(flag)[1]) == [cured]


@pytest.mark.parametrize(
    ("cells", "period", "message"),
    [
        (["24 Feb", "Monday", "11:35"], "day", "no day that can be read"),
        (["12", "201502", "42059", "5.70E+17"], "year", "no year that can be read"),
        (["2015", "2016"], "month", "only to the year"),
        (["Monday March 2015"], "day", "only to the month"),
        (["2015-02-24"], "hour", "only to the day"),
        (["02/2015"], "day:%m/%Y", "only to the month"),
        (["24/02"], "day:%d/%Q", "not a format"),
        (["02/13/2015", "02/12/2015"], "day:dayfirst", "sent:day:monthfirst"),
        (["2015"], "decade", "Choose from hour"),
        (["", "NA"], "day", "holds no dates"),
        (["", None], None, "is empty"),
        ("airline", None, "a value for each document"),
        (pd.DataFrame({"a": [1]}), None, "a value for each document"),
        (range(2001), None, r"2,001 different values.*2,000.*sent:month.*--keep"),
        (pd.date_range("2000", "2010", freq="MS"), "day", "3,654 days.*longer period"),
    ],
)
def test_refusals(cells, period, message):
    with pytest.raises(ValueError, match=message):
        Grouping.of("sent", cells, period)


def test_a_given_order_leaves_out_the_dates_that_contradict_it():
    with pytest.warns(UserWarning, match="1 of 2 cells has no day.*'02/13/2015'"):
        assert groups_of(["14/02/2015", "02/13/2015"], "day:dayfirst") == ["2015-02-14", ""]


def test_a_few_bad_or_stray_dates_are_counted_and_set_aside():
    cells = ["soon", "2015-02-30", "1900-01-01", "9999-12-31", *["2015-02-24", "2015-02-26"] * 20]
    with pytest.warns(UserWarning, match="2 of 44 cells have (no day|a date far)") as caught:
        grouping = Grouping.of("sent", cells, "day")
    assert len(caught) == 2
    assert grouping.values == ("2015-02-24", "2015-02-25", "2015-02-26", "")
    assert np.bincount(grouping.indices).tolist() == [20, 0, 20, 4]


def test_the_slow_parser_sees_each_day_once_and_few_texts(monkeypatch):
    calls, parse = [], parser.parse
    monkeypatch.setattr(parser, "parse", lambda *a, **k: calls.append(1) or parse(*a, **k))
    moments = pd.date_range("2015-02-20", "2015-02-24 23:00", periods=5000)
    assert len(Grouping.of("sent", moments.strftime("%d/%m/%Y %I:%M:%S %p"), "day").values) == 5
    assert 0 < len(calls) <= 4 * 5
    with pytest.raises(ValueError, match="Most cells"):
        Grouping.of("sent", [f"user{n}" for n in range(20_000)], "day")
    assert len(calls) < 1100


def test_records_agree_with_pandas():
    rng = np.random.default_rng(1)
    proportions = rng.dirichlet(np.ones(4), 200).astype(np.float32)
    findings = Findings(
        Corpus(np.ones((200, 1)), ["word"]),
        proportions,
        np.ones((4, 1)),
        names=("Bags", "", "Bags", ""),
        merged_into=np.array([0, 1, 0, -1]),
    )
    cells = rng.choice([datetime(2015, 2, 1), datetime(2015, 2, 3), None], 200)
    grouping = Grouping.of("sent", cells, "day")
    groups = grouping.count(findings.main_topics, 4)
    records = pd.DataFrame(group_records(groups, findings))

    days = pd.to_datetime(cells).strftime("%Y-%m-%d").fillna("")
    table = pd.crosstab(days, findings.main_topics)
    found = records.pivot(index="group", columns="topic")
    assert list(records) == ["by", "group", "topic", "name", "documents", "share"]
    assert set(zip(records.topic, records.name, strict=True)) == {(0, "Bags"), (1, ""), (-1, "")}
    assert_array_equal(found["documents"].loc[table.index], table)
    shares = table[[0, 1]].div(table[[0, 1]].sum(axis=1), axis=0).round(4)
    assert_array_equal(found["share"].loc[table.index, [0, 1]], shares)
    assert found["share"][-1].isna().all()
    gap = records[records.group == "2015-02-02"]
    assert (gap.documents.tolist(), gap.share.isna().all()) == ([0, 0], True)
    with pytest.raises(ValueError, match=r"200 values of 'sent:day', but 3 documents"):
        grouping.count([0, 1, 2], 4)


@pytest.mark.slow
@pytest.mark.skipif("GRADCOMBINE_DATA" not in os.environ, reason="needs GRADCOMBINE_DATA")
@pytest.mark.parametrize(
    ("name", "column", "form", "period"),
    [
        ("airline_tweets.csv", "tweet_created", "%d-%m-%Y %H:%M", "hour"),
        ("parlspeech_congreso_es.csv", "date", "%Y-%m-%d", "week"),
    ],
)
def test_real_dates(name, column, form, period):
    path = Path(os.environ["GRADCOMBINE_DATA"], "raw", name)
    moments = pd.to_datetime(pd.read_csv(path)[column], format=form)
    check_periods(read_documents(path, keep=column).column(column), moments, period)
