import csv
import io
import json
import random
import sys
import unicodedata

import openpyxl
import pytest
from helpers import CASES
from stdnum import luhn, verhoeff

from store import StoreError, UsageError
from store.text.masking import EVERY_KIND, IDENTITY, mask, mask_field

AADHAAR = "23456789012" + verhoeff.calc_check_digit("23456789012")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("write to o'neil.ann+x@mail.example.co.uk.", "write to [email]."),
        ("메일은 kim@example.kr로 주세요", "메일은 [email]로 주세요"),
        ("?user=ann%40example.com&x=1", "?user=[email]&x=1"),
        ("ann [at] example.com, john (at) example (dot) com", "[email], [email]"),
        ("CVV: 123, cvc is 4567", "CVV: [card], cvc is [card]"),
        ("reach me on (415) 555-2671 or 415.555.2672", "reach me on [phone] or [phone]"),
        ("me (4155552671) again", "me ([phone]) again"),
        ("1-800-433-7300 is busy", "[phone] is busy"),
        ("+44 (0)20 7946 0958, 0049 30 123456, 06 12 34 56 78", "[phone], [phone], [phone]"),
        ("+91-98765 43210 / 09876543210 / 9876543210", "[phone] / [phone] / [phone]"),
        ("मेरा नंबर ९८७६५४३२१० है", "मेरा नंबर [phone] है"),
        ("011-23456789 पर", "[phone] पर"),
        (
            "010-1234-5678로 주세요, 01012345678이나 02-312-3456",
            "[phone]로 주세요, [phone]이나 [phone]",
        ),
        ("０１０－１２３４－５６７８", "[phone]"),
        ("+82 10 1234 5678", "[phone]"),
        ("on 2026-03-04 415-555-2671 rang", "on 2026-03-04 [phone] rang"),
        ("my phone is 555-0142", "my phone is [phone]"),
        ("4111 1111 1111 1111 12/27", "[card] 12/27"),
        ("paid by 378282246310005 and 5555-5555-5555-4444.", "paid by [card] and [card]."),
        ("my card 4111 1111 1111 1112 fails", "my card [card] fails"),
        (
            "DE89 3704 0044 0532 0130 00 is mine, or gb82west12345698765432",
            "[bank account] is mine, or [bank account]",
        ),
        ("BE68 5390 0754 7034 with thanks", "[bank account] with thanks"),
        (
            "A/c no. 50100123456789, UPI ravi.k@okhdfcbank",
            "A/c no. [bank account], UPI [bank account]",
        ),
        ("खाता संख्या 123456789012 है", "खाता संख्या [bank account] है"),
        ("110-123-456789로, 계좌 3333012345678", "[bank account]로, 계좌 [bank account]"),
        (
            f"{AADHAAR[:4]} {AADHAAR[4:8]} {AADHAAR[8:]} and ABCPE1234F",
            "[national id] and [national id]",
        ),
        ("आधार कार्ड 1234 5678 9012", "आधार कार्ड [national id]"),
        ("번호는 900101-1234567입니다", "번호는 [national id]입니다"),
        (
            "a&amp;#64;example.com, b%2540example.com, c%26%2364%3Bexample.com",
            "[email], [email], [email]",
        ),
        ("a&commat;example&period;com &amp; b&#x40;example.com", "[email] &amp; [email]"),
        ("%61%6E%6E%40example.com&#37;20x", "[email]&#37;20x"),
        ("?p=%2B91%2098765%2043210&q=010%E2%80%912345%E2%80%916789", "?p=[phone]&q=[phone]"),
        ("?c=4111+1111+1111+1111&off=5%4155552671", "?c=[card]&off=5%[phone]"),
        ("010-<b>2345</b>-67\u200b89 and 010\u20092345\u20096789", "[phone] and [phone]"),
        ("Contact number: 2345 6789", "Contact number: [phone]"),
        ("my number is 98765.43210", "my number is [phone]"),
        ("try 98765.43210 or 010.2345.6789 or 010:2345:6789", "try [phone] or [phone] or [phone]"),
        ("제 번호는 2345-6789, मेरा नंबर 2345 6789", "제 번호는 [phone], मेरा नंबर [phone]"),
        ("call at 10:30 on 555-0142", "call at 10:30 on [phone]"),
        ("aadhaar 1234:5678:9012", "aadhaar [national id]"),
        ("used 4111 1111 1111 1112 and 5555555555554445", "used [card] and [card]"),
        ("used 1234-5678-9012-3456 and 4111 1111 111 1111", "used [card] and [card]"),
        ("used 4111,1111,1111,1111 and 4111, 1111, 1111, 1112.", "used [card] and [card]."),
        ("used 4,111,111,111,111,111 today", "used [card] today"),
        ("used\r\n4111\r\n1111\r\n1111\r\n1111\r\nthen", "used\r\n[card]\r\nthen"),
        ("used 5555<br>5555<br>5555<br>4444 then", "used [card] then"),
        ("card 4111 1111 1111 1111, 500 charged", "card [card], 500 charged"),
        ("078-05-1120 and AB 12 34 56 C", "[national id] and [national id]"),
    ],
)
def test_details_are_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "@united order 48131 of 2026-03-04 14:51:00 cost $1,234,567.89, flight UA3728",
        "please call about order 77123456",
        "order 4111 1111 1111 1112, and then parcel 1234567890123456",
        "It failed at 10:41:57 again, and at 2026-03-04 10:41:57,123 and 23:59:59.123456",
        "call between 10:30-11:45, call 09.30 - 17.00, contact hours 0900-1700",
        "my account lost 1,234,567, then 2,500,000,000; my card was charged 5000, 6000",
        "in 2019 2020 2021 2022, sizes 1024, 2048, 4096, 8192 or 1000\n2500\n3000\n4500",
        "my order number is 77123456, flight number 1234567, 주문번호 20260315",
        "<p>Order&nbsp;48213 came on 2026&#45;03&#45;15, 100% late &amp; %zz &#99999999;</p>",
        "HADOOP-17796, issue 13404344, version 3.3.1, host 192.168.100.200, pi 3.14159265358",
        "at 1633024800123 in Object@1a2b3c4d, commit a4155552671f, 04/03/2026 1200",
        "1 2 3 4 5 6 7 8 9 10 and 2019 2020 2021",
        "2026년 3월 4일 35,000원",
    ],
)
def test_what_a_reader_needs_stays(text):
    assert mask(text) == text


def test_every_dash_and_the_digits_of_every_script_are_read():
    characters = list(map(chr, range(sys.maxunicode)))
    for dash in ["−", *(own for own in characters if unicodedata.category(own) == "Pd")]:
        assert mask(f"at 010{dash}2345{dash}6789.") == "at [phone].", ascii(dash)
    for zero in (ord(own) for own in characters if unicodedata.decimal(own, None) == 0):
        written = "4111 1111 1111 1111, ABCPE1234F on 2026-03-04".translate(
            {ord("0") + digit: zero + digit for digit in range(10)}
        )
        assert mask(written) == f"[card], [national id] on {written[-10:]}", hex(zero)


@pytest.mark.parametrize(
    ("file", "texts"),
    [
        (
            "mask_encoded.csv",
            [
                "<p>Call me on [phone] after six</p>",
                "<p>I paid with [card] and it bounced</p>",
                "<p>Write to [email] instead</p>",
                "<p>연락처는 [phone] 입니다</p>",
                "The form opens https://shop.example/cb?p=[phone] and hangs",
                "<p>Order&nbsp;48213 came on 2026-03-15</p>",
            ],
        ),
        (
            "aadhaar_colons.csv",
            ["KYC with [national id] was rejected", "It failed at 10:41:57 again"],
        ),
    ],
)
def test_an_export_hides_details_however_they_are_written(cli, file, texts):
    cli("ingest", CASES / file)
    out = cli("export", "--mask", "--format", "csv").out
    assert [row["text"] for row in csv.DictReader(io.StringIO(out))] == texts


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Hi Sarah my lamp broke. Thanks, Tom Okafor", "Hi [name] my lamp broke. Thanks, [name]"),
        ("Hello Mark, this is Priya Nair from Pune", "Hello [name], this is [name] from Pune"),
        ("hi priya, my name is bill and it broke", "hi [name], my name is [name] and it broke"),
        ("Dear Mr. O'Neil, ask Dr. J. Brown", "Dear Mr. [name], ask Dr. [name]"),
        (
            "It broke.\n\nKind regards\r\nJosé García\nAcme",
            "It broke.\n\nKind regards\r\n[name]\nAcme",
        ),
        ("It broke.<br>Best,<br>Grace", "It broke.<br>Best,<br>[name]"),
        ("It broke again - Jennifer", "It broke again - [name]"),
        ("On Monday, Ann Chen <ac@example.com> wrote:", "On Monday, [name] <[email]> wrote:"),
        ("김민수 트레이너님, 박지영입니다", "[name] 트레이너님, [name]입니다"),
        ("मेरा नाम अमित गुप्ता है", "मेरा नाम [name] है"),
        (
            ".@ann.lee, [~alee] and u/ann_l in /home/alee/x",
            ".[handle], [handle] and [handle] in /home/[handle]/x",
        ),
        ("Send it to 12 Elm Street, see https://x.example/ann", "Send it to [address], see [link]"),
    ],
)
def test_what_tells_who_someone_is_is_masked(text, masked):
    assert mask(text, IDENTITY) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Dear team, please fix it. Hi there! Thanks again. Hello Support,",
        "This is Good App and I am Very Happy, thanks for nothing",
        "It took 300 ms. Then order 48213 of 2026-03-15 cost $1,200",
        "개발자님, 저는 회원입니다. 최고의 선생님, 잘 이용중입니다",
        "app khulta hi nahi. Run mvn install -Pnative",
    ],
)
def test_a_greeting_that_names_nobody_stays(text):
    assert mask(text, IDENTITY) == text


@pytest.mark.parametrize(
    "piece",
    ["1", "1 ", "111,", "1:", "%25", "&amp;", "a", "a.", "a@", "Hi ", "Ab ", "\n", "www.", "김"],
)
def test_a_long_repetition_is_masked_to_its_end(piece):
    """A detector that took more than linear time would not finish."""
    assert mask(piece * 100_000 + " ; x ann@example.com", EVERY_KIND).endswith(" x [email]")


def test_any_card_is_found_beside_any_number():
    chance = random.Random(0)
    for _ in range(500):
        digits = "4" + "".join(chance.choices("0123456789", k=14))
        digits += luhn.calc_check_digit(digits)
        groups = [digits[at : at + 4] for at in range(0, 16, 4)]
        card, number = (
            chance.choice(["", " ", "-"]).join(groups),
            chance.randrange(10 ** chance.randrange(1, 7)),
        )
        for text in (f"{number} {card}", f"{card} {number}"):
            assert sum(map(str.isdigit, mask(text))) <= len(str(number)), text


def test_a_fields_name_says_what_its_number_is():
    given = {
        "accountNo": 12345678,
        "order_id": 12345678,
        "more": [{"phone_2": "555 0142", "to": "a@example.com"}],
    }
    assert mask_field("", given) == {
        "accountNo": "[bank account]",
        "order_id": 12345678,
        "more": [{"phone_2": "[phone]", "to": "[email]"}],
    }


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_export_masks_every_column(cli, store, kind):
    store.ingest(
        [
            {"id": f"{name}@example.com", "text": "Ring 010-1234-5678", "to": 9876543210, "n": 1.5}
            for name in "ab"
        ],
        source="ann@example.com",
    )
    out = cli("export", "--mask", "--format", kind).out
    assert not any(part in out for part in ("example.com", "1234", "98765"))
    assert "Ring [phone]" in out and "[email] 2" in out
    assert kind == "csv" or json.loads(out.splitlines()[0])["metadata"] == {
        "to": "[phone]",
        "n": 1.5,
    }
    with pytest.raises(UsageError, match="embedding"):
        store.export(columns=["embedding"], mask=True)


def test_xlsx_holds_text_as_text(cli, store, tmp_path, monkeypatch):
    texts = ["=1+1", "#N/A", "환불 नहीं\nsecond\x07", "😀" * 20_000]
    store.ingest(
        [
            {"id": f"00{n}", "text": text, "=key": "+1", "created_at": "2026-03-04T10:00+09:00"}
            for n, text in enumerate(texts)
        ],
        model="lsa:2",
    )
    assert "were cut: 1" in cli("export", "-o", tmp_path / "out.xlsx").err
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [row[1].value for row in rows] == [
        *texts[:2],
        "환불 नहीं\nsecond\ufffd",
        "😀" * 16_383 + "…",
    ]
    assert {cell.data_type for row in (header, *rows) for cell in (*row[:2], row[-1])} == {"s"}
    assert (rows[0][0].value, rows[0][2].value.hour) == ("000", 1)
    monkeypatch.setattr("store.documents.export.MOST_SHEET_ROWS", 3)
    with pytest.raises(StoreError, match="holds 3 rows"):
        store.export(tmp_path / "out.xlsx")


def test_a_masked_export_has_no_address_in_its_header(store, tmp_path):
    store.ingest(
        [{"id": 1, "text": "hello there", "ann@example.com": "x", "bob@example.com": "y"}],
    )
    store.export(tmp_path / "out.csv", mask=True)
    header, row = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert "example" not in header and header.count("[email]") == 2 and ",x,y" in row
