"""Chains in CSV, as people save and type them."""

import gzip

import numpy as np
import pytest

import chainbound as cb

MATRIX = np.array([[0.9, 0.075, 0.025], [0.25, 0.5, 0.25], [0, 0, 1]])
CLEAN = "from,NA,01,Défaut\nNA,0.9,0.075,0.025\n01,0.25,0.5,0.25\nDéfaut,0,0,1\n"
EDGES = "NA,NA,.9\nNA,01,.075\nNA,Défaut,.025\n01,NA,1/4\n01,01,rest\n01,Défaut,25%\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("from,", ""),
        CLEAN.replace("from", ""),
        CLEAN.replace("Défaut,0,0,1\n", ""),
        CLEAN.replace("0,0,1", ",-,1"),
        "Ratings in 2000\n" + CLEAN + "\nSource: a survey\n",
        CLEAN.replace("from,NA,01,Défaut", "FROM,na,01,DE\u0301FAUT"),
        "NA,from,01,Défaut\n0.9,NA,0.075,0.025\n0.25,01,0.5,0.25\n0,Défaut,0,1\n",
        "sep=,\n" + CLEAN,
        "NA,01,Défaut\n0.9,0.075,0.025\n0.25,0.5,0.25\n0,0,1\n",
        ",NA,01,Défaut\n01,25,50,25\nNA,90,7.5,2.5\n",
        ",NA,01,Défaut,Total\nNA,90%,7.5%,2.5%,100%\n01,25%,50%,25%,100%\n",
        "from,to,probability\n" + EDGES,
        "A title\n\n From ,TO,Probability\n" + EDGES,
    ],
)
def test_one_chain_in_many_forms(write, content):
    chain = cb.read_chain(write(content))
    assert list(chain.states) == ["NA", "01", "Défaut"]
    assert chain.lower.toarray().tolist() == chain.upper.toarray().tolist() == MATRIX.tolist()


def test_a_compressed_matrix_without_names(write):
    chain = cb.read_chain(write(gzip.compress(b"0.5,0.5\n0,1\n"), "table.csv.gz"))
    assert cb.hitting_time(chain, "1")["0"] == pytest.approx((2, 2))


@pytest.mark.parametrize(
    "content",
    [
        ',a,b\na,"1,428",12\nb,3,4\n',
        ";a;b\na;1 428;12\nb;3;4\n",
        ";a;b\na;1.428,0;12\nb;3;4\n",
        ",a,b,Total\na,1428,12,1440\nb,3,4,7\nTotal,1431,16,1447\n",
        "-,1,2\n1,1428,12\n2,3,4\n",
        "from,to,count\n1,1.0,1428\n1,2.0,12\n2,1.0,3\n2,2.0,4\n",
        ",Ä,Ö\nÄ,1428,12\nÖ,3,4\n".encode("cp1252"),
        "to,from,count\na,a,1400\nb,a,12\na,b,3\nb,b,4\na,a,28\n",
    ],
)
def test_counts_in_many_forms(write, content):
    expected = cb.Chain.from_counts([[1428, 12], [3, 4]])
    assert (cb.read_chain(write(content)).upper != expected.upper).nnz == 0


def test_a_state_may_be_called_total(write):
    assert "Total" in cb.read_chain(write(",Partial,Total\nPartial,8,2\nTotal,1,9\n")).states


@pytest.mark.parametrize(
    "content",
    [
        ',a,G,X\na,"[0.2, 0.5]","[0.1, 0.4]","[0.2, 0.6]"\n',
        ",a,G,X\na,[0.2, 0.5],[0.1,0.4],[20%, 3/5]\n",
        ";a;G;X\na;[0,2; 0,5];[0,1, 0,4];[0,2;0,6]\n",
        "from,to,lower,upper\na,a,.2,.5\na,G,.1,.4\na,X,.2,.6\n",
    ],
)
def test_intervals(write, content):
    chain = cb.read_chain(write(content))
    assert cb.hitting_probability(chain, "G")["a"] == pytest.approx((1 / 7, 2 / 3))
    assert chain.notes == ("States without a row absorb: 'G', 'X'.",)


@pytest.mark.parametrize(
    ("row", "time"),
    [
        ("[0.999999999999999998, 0.999999999999999999],[0, 1]", (5e17, 1e18)),
        ("rest,[1e-18, 2e-18]", (5e17, 1e18)),
        ("0.999999999999999999,rest", (1e18, 1e18)),
    ],
)
def test_an_outflow_is_formed_before_rounding(write, row, time):
    assert cb.hitting_time(cb.read_chain(write(f",a,G\na,{row}\n")), "G")["a"] == pytest.approx(time, rel=1e-9)


def test_the_kind_can_be_given(write):
    path = write(",a,b\na,90,10\nb,0,100\n")
    assert cb.read_chain(path, kind="percent").upper[0, 1] == 0.1
    assert cb.read_chain(path, kind="counts").upper[0, 1] > 0.1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\x81", "not text"),
        (",a,b\na,90,10\nb,0,100\n", "--as"),
        (";a;b\na;1.428;12\nb;3;4\n", "Line 2: '1.428' may mean 1428"),
        (",a,b\na,0.5,half\nb,0,1\n", "Line 2: 'half' is no number"),
        (",a,b\na,0.5,0.4\nb,0,1\n", "row 'a' sum to 0.9"),
        (",a,b\na,0.50,0.45\nb,0,1\n", "row 'a' sum to 0.95"),
        (",a,b\na,0.5,0.5\nb,0,0\n", "self-loop of 1"),
        (",a,b\na,0.70,0.20\nb,0.30,0.80\n", "transposed"),
        (",a,b\na,1,1e-400\nb,.5,.5\n", "Line 2: '1e-400'"),
        (",a,b\na,5,-2\nb,1,1\n", "Line 2: -2 is no count"),
        (",a,b,c\na,5,2,1\nb,1,1\n", "Line 3 has 3 cells"),
        (",a,b\na,5,2\nc,1,1\n", "Line 3: the row 'c' has no column"),
        (",a,b\na,5,2\na,1,1\n", "Lines 2 and 3"),
        (",1,2,3\n0,50,3,1\n1,4,40,2\n2,0,5,9\n", "the row '0' has no column"),
        ("2020,1,2\n1,50,3\n2,4,40\n", "may hold names or values"),
        ("1,2,3\n50,3,1\n4,40,2\n", "may hold names or values"),
        (",Summe,A,B\nA,53,50,3\nB,44,4,40\n", "'Summe'.*look like totals"),
        ("from,to,count\nA,A,5\nA,B,1\nA,Total,6\n", "'Total'.*look like totals"),
        (",a,a\na,5,2\n", "a column is named 'a'"),
        (",a,b\na,rest,rest\n", "second 'rest'"),
        ("from,to,probability\na,b,.5\na,b,.5\n", "Lines 2 and 3 both"),
        ("from,to,probability\na,b,\n", "Line 2.*lacks"),
        ("from,to,probability\na,b,0,5\n", "Line 2 has 4 cells"),
        ("from,to,lower,upper\na,b,.6,.5\n", "Line 2.*lower bound first"),
        ("from,to,weight\na,b,1\n", "give just one of"),
    ],
)
def test_bad_tables_are_named(write, content, message):
    with pytest.raises(cb.InputError, match=f"table.csv: .*{message}"):
        cb.read_chain(write(content))


def test_options_for_counts_are_not_ignored_elsewhere(write):
    with pytest.raises(cb.InputError, match=r"--confidence .* does not apply"):
        cb.read_chain(write(CLEAN), confidence=0.9)
