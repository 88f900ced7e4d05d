import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score

import foretell as ft
from foretell.explore.topics.vocabulary import Vocabulary, split_words

# For each language: the words that join a sentence, then each theme's words.
THEMES = {
    "English": (
        [" the ", " and ", " of the ", " with "],
        "batteries batteries battery charging cables voltage computer",
        "recipes cheese potatoes onions baking kitchen",
        "players goalkeeper matches referee league stadium",
    ),
    "Russian": (
        [" и ", " на ", " что ", " для "],
        "кошка кошка кошки кошкой собаки собака щенок корм",
        "банки кредиты кредитов рубли деньги вклады",
        "поезда поездом вокзал билеты вагоны рельсы",
    ),
    "Chinese": (
        ["的", "和", "在", "，"],
        "经济 银行 股票 市场 投资 利率",
        "足球 比赛 冠军 教练 联赛 进球",
        "医院 病人 治疗 手术 药物 健康",
    ),
    "Japanese": (
        ["の", "は", "を", "です。"],
        "経済 銀行 株価 ドル 投資 金利",
        "サッカー 試合 選手 ゴール 監督 優勝",
        "料理 野菜 ラーメン 寿司 レシピ 醤油",
    ),
}


def write(language="English", count=90):
    random = np.random.default_rng(0)
    joints, *themes = THEMES[language]
    texts = [
        "".join(word + random.choice(joints) for word in random.choice(themes[row % 3].split(), 7))
        for row in range(count)
    ]
    return pl.DataFrame({"theme": np.arange(count) % 3, "text": texts})


def topics(frame, **settings):
    return ft.topics(frame, threads=1, **settings)


@pytest.mark.parametrize("language", THEMES)
def test_themes_are_found_and_shown_as_whole_words(language):
    result = topics(write(language))
    assert normalized_mutual_info_score(result.table["theme"], result.table["topic"]) == 1
    assert any(language in note for note in result.notes)
    for theme, topic in result.table["theme", "topic"].unique().iter_rows():
        assert set(result.words[topic, "words"].split(", ")[:5]) <= set(THEMES[language][theme + 1].split())


@pytest.mark.parametrize(
    ("language", "shown", "merged"), [("English", "batteries", "battery"), ("Russian", "кошка", "кошкой")]
)
def test_forms_of_a_word_count_as_one(language, shown, merged):
    result = topics(write(language), k=3)
    words = ", ".join(result.words["words"]).split(", ")
    assert shown in words
    assert merged not in words
    assert result.predict(pl.DataFrame({"text": [merged.upper()]}))["topic"].item() == result.table[0, "topic"]


@pytest.mark.parametrize("method", ["auto", "lda"])
def test_shares_and_examples(method):
    result = topics(write(), k=3, method=method, shares=True)
    table = result.table
    assert normalized_mutual_info_score(table["theme"], table["topic"]) > 0.9
    assert result.shares.sum_horizontal().to_numpy() == pytest.approx(1)
    assert (result.shares.to_numpy().argmax(axis=1) == table["topic"].to_numpy()).all()
    assert table.columns[-3:] == result.shares.columns
    assert table[result.examples["row"]]["topic", "text"].equals(result.examples["topic", "text"])


@pytest.mark.parametrize("method", ["auto", "lda"])
def test_four_documents_with_blanks_and_repeats(method):
    texts = ["cats chase mice", None, "banks lend money", " ", "cats chase mice", "the of"]
    result = topics(pl.DataFrame({"text": texts}), k=7, method=method)
    found = result.table["topic"].to_list()
    assert found[0] == found[4] is not None
    assert found[1] is found[3] is found[5] is None
    assert any("not the 7 asked for" in note for note in result.notes)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"text": ["", " ", "!"]}, {"text": "text"}, "0 distinct texts"),
        ({"text": ["cats and dogs"] * 4}, {}, "1 distinct text "),
        ({"size": [1, 2]}, {}, "No column holds text"),
        ({"a": ["one cat", "two dogs"], "b": ["red bus", "blue vans"]}, {}, "Several columns.*text="),
        ({"text": ["cats", "dogs"]}, {"language": "elvish"}, "Choose among"),
        ({"text": ["cats", "dogs"]}, {"k": 10**9}, "limit"),
    ],
)
def test_bad_input(columns, settings, message):
    with pytest.raises(ft.InputError, match=message):
        topics(pl.DataFrame(columns), **settings)


@given(st.lists(st.text() | st.text("ab éЖя経済のラー的", min_size=5), min_size=1, max_size=6))
def test_any_text_counts_the_same_when_learned_and_when_new(texts):
    texts = pl.Series(texts)
    vocabulary, counts = Vocabulary.fit(split_words(texts), len(texts), ["en", "ru"])
    assert (vocabulary.count(texts).toarray() == counts.toarray()).all()


def test_newsgroups(shared_data):
    frame = pl.read_parquet(shared_data / "topics" / "newsgroups.parquet")
    found = topics(frame.select("text"), k=20).table["topic"]
    assert normalized_mutual_info_score(frame["label"], found.fill_null(-1)) >= 0.55


def test_families_of_topics_do_not_hide_the_topics(shared_data):
    frame = pl.read_parquet(shared_data / "topics" / "newsgroups.parquet")
    found = topics(frame.select("text")).table["topic"]
    assert normalized_mutual_info_score(frame["label"], found.fill_null(-1)) >= 0.55


@pytest.mark.parametrize(("families", "members"), [(2, 5), (3, 3), (6, 1)])
def test_k_counts_topics_and_not_their_families(families, members):
    random, count = np.random.default_rng(0), families * members
    words = np.array(
        ["".join(letters) for letters in random.choice(list("bcdfgkmnptvz"), (40 * (count + families), 7))]
    )
    themes = np.arange(1500) % count
    own, shared = (
        40 * each[:, None] + random.integers(40, size=(1500, 12)) for each in (themes, count + themes % families)
    )
    texts = [" ".join(row) for row in words[np.hstack([own, shared])]]
    assert topics(pl.DataFrame({"text": texts})).words.height == count


def test_own_stop_words_go_in_all_their_forms():
    result = topics(write(), k=3, stop_words=["Battery", "cheese potato"])
    assert {"batteries", "battery", "cheese", "potatoes"}.isdisjoint(", ".join(result.words["words"]).split(", "))
    assert result.predict(pl.DataFrame({"text": ["batteries", "voltage"]}))["topic"].is_null().to_list() == [
        True,
        False,
    ]


def test_seven_lda_topics_of_the_newsgroups_are_recognisable(shared_data):
    frame = pl.read_parquet(shared_data / "topics" / "newsgroups.parquet").select("text").gather_every(4)
    found = [set(words.split(", ")) for words in topics(frame, k=7, method="lda").words["words"]]
    for theme in (
        "drive card disk scsi mac",
        "government gun law israel rights",
        "game team players",
        "space nasa orbit",
    ):
        assert any(len(words & set(theme.split())) >= 2 for words in found), theme


def test_japanese_words_show_whole_and_k_is_the_number_of_themes():
    random = np.random.default_rng(0)
    themes = [
        ["野球", "選手", "試合", "監督", "サッカー", "甲子園"],
        ["株式市場", "銀行", "金利", "投資家", "円", "経済"],
        ["猫", "犬", "鳥", "馬", "牛", "動物園"],
    ]
    texts = ["{}と{}は{}の{}です。".format(*random.choice(themes[row % 3], 4, replace=False)) for row in range(150)]
    result = ft.topics(pl.DataFrame({"text": texts}), threads=1)
    assert sorted(sorted(words.split(", ")) for words in result.words["words"]) == sorted(map(sorted, themes))
    assert any("Japanese" in note for note in result.notes)
