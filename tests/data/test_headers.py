"""A first row is names, or data, or an error that says how to tell."""

import pytest
from shared_data import DATA, needs_data
from table_files import read, read_frame

import hornbeam as hb

IRIS = "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,versicolor\n6.4,3.2,versicolor\n"
DATA_FIRST = {
    "fractions": IRIS,
    "numbers that repeat": "1,1,2\n1,2,2\n2,1,4\n",
    "words that recur": "young,no,soft\nyoung,yes,hard\nold,no,none\nold,yes,soft\n",
    "a scale": "vhigh,5more,unacc\nhigh,2,acc\nvhigh,3,unacc\nlow,4,acc\n",
    "a class and free text": "ham\tGo until noon\nspam\tFree entry\nham\tOk then\n",
    "a class that comes once": "5.1,3.5,rare\n4.9,3.0,usual\n4.7,3.2,usual\n",
    "gaps": "?,,3.5,,\n1,2,3.0,1,5\n2,3,3.2,4,5\n",
    "infinity and errors": "inf,#DIV/0!,0.5\n1,2,3\n4,5,6\n",
    "dates": "2024-01-31,5\n2024-02-01,7\n",
    "a year and a count": "1949,112\n1950,118\n1951,132\n",
    "a ticket among digits": '1,"Braund, Owen",male,A/5 21171,7.25,S\n2,Bo,male,17599,71.2,S\n3,Cy,female,113803,8,C\n',
    "one row": "5.1,3.5,setosa\n",
    "one column": "5.1\n4.9\n",
    "decimal commas": "5,1;3,5\n4,9;3,0\n",
}
NAMES_FIRST = {
    "words over numbers": "a,b\n1,2\n3,4\n",
    "words over words": "outlook,play\nsunny,no\nsunny,yes\nrainy,yes\nrainy,no\n",
    "nothing recurs": "name,town\nAnn,Oslo\nBo,Rome\n",
    "years beside a word": "id,2019,2020,2021\n1,5,6,7\n2,6,7,8\n",
    "a name that is also a value": "x,y\n1,y\n2,n\n",
    "sodium": "RI,Na\n1.5,13.6\n1.6,13.9\n",
    "dates over numbers": "place,1/22/20,1/23/20\nOslo,0,1\nRome,2,3\n",
    "bands over numbers": "0-14,15-64,65+\n1,2,3\n4,5,6\n",
    "pandas' numbers": "0,1,2,3\n5.1,3.5,1.4,0.2\n4.9,3.0,1.4,0.2\n",
    "a header that comes again": "a,b\nx,u\nx,v\na,b\n",
    "a number sign": "#,name\n1,Ann\n2,Bo\n",
}


@pytest.mark.parametrize("content", DATA_FIRST.values(), ids=DATA_FIRST)
def test_a_first_row_of_data_is_kept(content):
    table = read_frame(content, text="column 2" if "5more" in content else ())
    assert table.height == content.count("\n")
    assert table.columns == [f"column {n + 1}" for n in range(table.width)]


@pytest.mark.parametrize("content", NAMES_FIRST.values(), ids=NAMES_FIRST)
def test_a_first_row_of_names_is_the_header(content):
    assert ",".join(read(content)) == content.split("\n")[0]


@pytest.mark.parametrize(
    "content",
    [
        "2019,2020,2021\n5.5,6,7\n3,4,5\n",
        "country,2019,2020\nFrance,1500,2500\nSpain,2100,1900\n",
        "country,2020\nFrance,67\nSpain,47\n",
        "country,2020\nFrance,67000\nMalta,500\n",
        "10,20,50\n0.1,0.3,0.9\n0.2,0.4,0.8\n",
        "400.5,401.0,401.5\n0.1,0.3,0.9\n0.2,0.4,0.8\n",
    ],
)
def test_a_first_row_that_could_be_either_names_both_options(content):
    with pytest.raises(ValueError, match=r"Row 1 could be.*header_row=1.*header_row=0"):
        read(content)
    assert ",".join(read(content, header_row=1)) == content.split("\n")[0]
    assert read_frame(content, header_row=0).height == 3


@pytest.mark.parametrize(
    "opening", ["Iris plants\n\n", "|1x3 Cross validator\n", "Iris,,\n", "# a, b\n# c, d, e, f\n"]
)
def test_a_title_over_data_is_passed_over(opening):
    assert read(opening + IRIS) == read(IRIS)


def test_names():
    named = {"a": [5.1, 4.9, 7, 6.4], "b": [3.5, 3, 3.2, 3.2], "c": ["setosa"] * 2 + ["versicolor"] * 2}
    for content in IRIS, "x,x,z\n" + IRIS, IRIS.replace("\n", ",\n"), ("x,y,z\n" + IRIS).replace("\n", ",\n"):
        assert read(content, names=["a", "b", "c"]) == named
    with pytest.raises(ValueError, match="names lists 2, but the file has 3 columns"):
        read(IRIS, names=["a", "b"])
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        read(IRIS, names=["a", "b", "a"])


def test_a_short_row_without_a_header_is_refused():
    with pytest.raises(ValueError, match="Row 5 has 2 cells, but most rows have 3"):
        read(IRIS + "5.0,3.1\n")


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_r_row_names_are_an_unnamed_column(separator):
    rows = [['"n"', '"who"'], ['"1"', "1.5", r'"Lee, \"Al\" A"'], ['"2"', "NA", "NA"], ['"5"', "3", '"Bo"']]
    table = read("".join(separator.join(row) + "\n" for row in rows))
    assert table == {"column 1": [1, 2, 5], "n": [1.5, None, 3], "who": ['Lee, "Al" A', None, "Bo"]}


def test_r_row_names_without_quotes():
    assert read("mpg\tcyl\nMazda RX4\t21\t6\nValiant\t18.1\t6\n")["column 1"] == ["Mazda RX4", "Valiant"]
    assert read("sky play\n1 sunny no\n2 rainy no\n")["sky"] == ["sunny", "rainy"]


def test_a_quoted_na_from_r_is_text():
    assert read('"code","n"\n"NA",1\n"NO",NA\n') == {"code": ["NA", "NO"], "n": [1, None]}


def test_a_bare_na_is_text_where_only_some_text_is_quoted():
    assert read('"a, b",code\n"1, x",NA\n"2, y",NO\n')["code"] == ["NA", "NO"]


def test_a_line_break_within_a_name_costs_no_row():
    for end in "\n", "\r", "\r\n":
        assert read(f'"a{end}b",c\n1,2\n3,4\n') == {"a\nb": [1, 3], "c": [2, 4]}


def test_decimal_commas_are_not_taken_for_row_names():
    with pytest.raises(ValueError, match="Row 2 has 3 cells"):
        read("name,price\nfoo,1,5\nbar,2,5\n")


@needs_data
@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("iris.data", (150, 5), 5.1),
        ("breast-cancer-wisconsin.data", (699, 11), 1000025),
        ("housing.data", (506, 14), 0.00632),
        ("lenses.txt", (24, 5), "young"),
        ("golf.txt", (14, 5), "Sunny"),
        ("watermelon2_0_Ch.txt", (17, 8), 1),
        ("weather.numeric.arff", (14, 5), "sunny"),
        ("iris.jsonl", (150, 5), 5.1),
    ],
)
def test_real_files(name, shape, first):
    table = hb.read_table(DATA / "files" / name)
    assert (table.shape, table[0, 0]) == (shape, first)
