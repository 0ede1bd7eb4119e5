from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinyrec.readers.errors import BadValueError
from tinyrec.readers.quantities import NumberReader, fit_numbers


@pytest.mark.parametrize(
    "text",
    [
        *("-1219.5", "-1219,50", "-1,219.50", "-1.219,50", "-1\u00a0219,5", "-1'219.50"),
        *("(1,219.50)", "1219.50-", "\N{MINUS SIGN}1219.5", "'-1219.5", "-1.2195E+03"),
        *("-$1,219.50", "$-1,219.50", "($1,219.50)", "$(1,219.50)", "-1.219,50 €", "1.219,50- EUR"),
        *("USD -1219.5", "-R$ 1.219,50", "-1 219,50 zł", "-\uff11\uff12\uff11\uff19.\uff15"),
    ],
)
def test_one_amount_as_shops_write_it(text):
    assert NumberReader().amount(text) == Decimal("-1219.5")


@pytest.mark.parametrize(
    "text", ["1,2,3", "12,34.5", "1.2.3", "about 3", "3k", "--3", "(3", "$", "1-2", "1" * 65, "3%"]
)
def test_what_is_no_number_is_refused(text):
    with pytest.raises(BadValueError):
        NumberReader().amount(text)


@given(
    st.integers(-(10**12), 10**12),
    st.integers(0, 4),
    st.sampled_from([".,", ",.", ". ", ", ", ".'"]),
)
def test_a_formatted_number_comes_back_under_its_decimal_mark(digits, places, marks):
    number = Decimal(digits).scaleb(-places)
    text = f"{number:,f}".translate(str.maketrans(".,", marks))
    assert NumberReader.with_decimal_mark(marks[0]).amount(text) == number


@pytest.mark.parametrize(
    ("stretches", "usual_mark", "first"),
    [
        ([["6,795"], ["3"], ["12.50"]], ".", "6795"),
        ([["6,795", "12,50"]], ".", "6.795"),
        ([["6.795", "12,50"]], ".", "6795"),
        ([["6.795"]], ".", "6.795"),
        ([["$6,795"]], ".", "6795"),
        ([["1,23,456"]], ".", "123456"),
        ([["6,795", "3"]], ".", None),
        ([["6.795"]], ",", None),
        ([["6.795 €"]], ".", None),
        ([["6.795", "1,50", "1.50"]], ".", None),
    ],
)
def test_a_columns_other_cells_settle_a_mark_or_it_stays_open(stretches, usual_mark, first):
    numbers = fit_numbers(stretches, False, usual_mark)
    if first:
        assert numbers.amount(stretches[0][0]) == Decimal(first)
    else:
        with pytest.raises(BadValueError, match="--decimal-mark"):
            numbers.amount(stretches[0][0])
