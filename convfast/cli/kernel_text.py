"""Kernels as text, as people type them and spreadsheets save them. What is ambiguous is refused with its line."""

from __future__ import annotations

import csv
import math
import re

import numpy as np

from convfast.cli.messages import concerning

Line = tuple[int, str]  # with its number
Row = tuple[int, list[str]]

_DECIMAL = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})(?:/({_DECIMAL}))?")
_COMMENT = re.compile(
    r"(?:^[\s\"]*|(?<=\s))(?:%|//|```|#(?![A-Z/0]+[!?]|N/A|NV\b|##+(?:[,;\t]|$))).*"
)  # but not #DIV/0!
_DAMAGED_NUMBER = re.compile(r"[+-]?(?:nan|inf)|#.*|\d+-[a-z]{3}|[a-z]{3}-\d+", re.IGNORECASE)  # 1/16 turns into Jan-16
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ASSIGNMENT = re.compile(r"^\s*\w+\s*=")
_EMPTY_CELL = re.compile(r'(?:"")?[,;\t]')
_MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


def parse_number(text: str) -> float:
    """A decimal or a fraction."""
    found = _NUMBER.fullmatch(text.strip().translate(_MINUS_SIGNS))
    if not found:
        raise ValueError(f"{text[:40]!r} is not a number such as -2, 0.25 or 1/16")
    numerator, denominator = float(found[1]), float(found[2] or 1)
    if denominator == 0 or not math.isfinite(numerator / denominator):
        raise ValueError(f"{text[:40]!r} is not a finite number")
    return numerator / denominator


def parse_inline(text: str) -> np.ndarray:
    """As in MATLAB or Python: semicolons or brackets end rows, and a factor may stand outside the brackets."""
    return _literal(_lines(text))


def parse_file(text: str) -> np.ndarray:
    """A row to a line, under any titles."""
    lines, title = _lines(text), ""
    while lines and _is_title(lines[0][1]):
        title = lines.pop(0)[1]
    semicolons = [line for _, line in lines if ";" in line]
    if any("[" in line for _, line in lines) or (semicolons and _semicolons_end_rows(semicolons)):
        return _literal(lines)
    rows = _table_rows(lines, bool(semicolons))
    if len(rows) > 1 and not rows[0][1][0]:  # a header, which would be refused only for its empty corner
        _check_not_numbered(rows[1:], has_corner=True)
    matrix = _matrix(rows, "," if semicolons else ".")
    _check_not_numbered(rows, has_corner=bool(_EMPTY_CELL.match(title)) and not _EMPTY_CELL.match(lines[0][1]))
    return matrix


def format_weights(weights: np.ndarray) -> str:
    """Aligned rows, which read back as the same kernel if it is real."""
    cells = [[str(weight + 0).removesuffix(".0") for weight in row] for row in weights.tolist()]
    width = max(len(cell) for row in cells for cell in row)
    return "\n".join(" ".join(cell.rjust(width) for cell in row) for row in cells)


def whole_numbers(weights: np.ndarray) -> tuple[np.ndarray, int]:
    """A fixed kernel as integers and their divisor."""
    divisor = round(1 / np.abs(weights[weights != 0]).min(initial=1))
    return np.rint(weights * divisor), divisor


def inline_form(weights: np.ndarray) -> str:
    integers, divisor = whole_numbers(weights)
    rows = "; ".join(" ".join(row.split()) for row in format_weights(integers).splitlines())
    return f"[{rows}]" + (f"/{divisor}" if divisor > 1 else "")


def _check_not_numbered(rows: list[Row], has_corner: bool) -> None:
    """A first column or row that counts from 0 or 1 may be the labels that R and pandas write.

    A square of whole numbers is a kernel, as the diagonal Sobel is, unless a header with an empty corner is above it.
    """
    table = [cells for _, cells in rows]
    is_square = len(table) == len(table[0]) and all(cell.lstrip("+-").isdecimal() for row in table for cell in row)
    if not has_corner and (is_square or min(len(table), len(table[0])) == 1):
        return
    for labels, cause in (
        ([cells[0] for cells in table], "the first column may be row numbers"),
        (table[0], f"line {rows[0][0]} may be column numbers"),
    ):
        if any(labels == [str(start + index) for index in range(len(labels))] for start in (0, 1)):
            remedy = f"delete it, or if it is weights, write {labels[0]} as {labels[0]}.0"
            raise ValueError(f"{cause}, as R and pandas write them; {remedy}")


def _lines(text: str) -> list[Line]:
    """Those that are neither empty nor comments."""
    lines = (_COMMENT.sub("", line) for line in text.translate(_MINUS_SIGNS).splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if re.search(r'[^\s,;"]', line)]


def _is_title(line: str) -> bool:
    """Mostly words. A first row with a slip in it must not pass for a title."""
    cells = [cell for cell in re.split(r'[\s,;"\[\]]+', line) if cell]
    if re.search(r"\[\s*(?:[-+.\d\[]|$)", line) or any(map(_DAMAGED_NUMBER.fullmatch, cells)):
        return False
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    if numbers == 0:
        return any(character.isalpha() for character in line)
    if re.match(r'[\s,;"]*[^\W\d_]{2,}', line) and re.search(r"\d[-:.]\d+[-:.]\d", line):  # words and a date
        return True
    return 2 * numbers <= len(cells) and bool(re.search(r"[^\W\d_]{3}", line))


def _semicolons_end_rows(lines: list[str]) -> bool:
    """As in MATLAB, rather than parting the cells of a spreadsheet."""
    parts = [[part for part in line.split(";") if part.strip()] for line in lines]
    several_numbers = any(re.search(r"\d\s+[-+.\d]|,\s*[-+]|,\s|,.*,", part.strip()) for part in parts[0])
    return several_numbers and (len(lines) == 1 or all(len(each) == 1 for each in parts))


def _literal(lines: list[Line]) -> np.ndarray:
    text = "\n".join(line for _, line in lines)
    first, factor, transposed = 0, 1.0, False
    if "[" in text or "]" in text:
        start, end = text.find("["), text.rfind("]") + 1
        if text.count("[") != text.count("]") or end <= start:
            raise ValueError("the brackets do not match; in a shell, put the whole kernel in quotes")
        before = re.fullmatch(r"(?:\(?([^()*]+)\)?\*)?", "".join(_ASSIGNMENT.sub("", text[:start]).split()))
        after = re.fullmatch(r"(')?(?:\.?(?:/([^/*;]+)|\*([^*;]+)))?;?", re.sub(r"(?<!\d)\s+", "", text[end:].strip()))
        if not before or not after:
            raise ValueError("only a factor may stand outside the brackets, as in [1 2 1]/4 or 1/4*[1 2 1]")
        factor = parse_number(before[1] or "1") * parse_number(f"1/{after[2]}" if after[2] else after[3] or "1")
        first, transposed, text = text.count("\n", 0, start), bool(after[1]), text[start:end]
    nested = bool(re.match(r"\[\s*\[", text))
    if not nested and text.count("[") > 1:
        raise ValueError("there is more than one matrix; write rows as [1 2; 3 4] or [[1, 2], [3, 4]]")
    if re.match(r"\[\s*\[\s*\[", text):
        raise ValueError("the brackets are three deep, but a kernel for images has two dimensions")
    rows = []
    for found in re.finditer(r"[^\[\];]+" if nested else r"[^\[\];\n]+", text):
        row, number = found[0].strip().removesuffix(",").strip(), lines[first][0]
        first += found[0].count("\n") + text.startswith("\n", found.end())
        if re.search(r"\d,\d", row) and re.search(r"\d\s+[-+.\d]", row):
            raise ValueError(f"line {number}: {row[:40]!r} mixes commas and spaces; write decimals with a point")
        if row:
            rows.append((number, re.split(r"\s*,\s*|\s+", _tight_fractions(row))))
    matrix = _matrix(rows, ".") * factor
    return matrix.T if transposed else matrix


def _tight_fractions(text: str) -> str:
    return re.sub(r"(?<=\d) ?/ ?", "/", text)


def _table_rows(lines: list[Line], has_semicolons: bool) -> list[Row]:
    lines = [(number, _tight_fractions(line)) for number, line in lines]
    texts = [line for _, line in lines]
    spaced = any(re.search(r'[\d.]"?[^\S\t]+"?[-+.\d]', line) for line in texts)
    tabs = {line.count("\t") for line in texts}
    if has_semicolons:
        delimiter = ";"
    elif any(re.search(r",\s*\t|,\s+\S", line) for line in texts):
        delimiter = ","
    elif len(tabs) == 1 and tabs != {0} and not spaced:
        delimiter = "\t"  # a spreadsheet's, in which an empty cell keeps its place
    elif spaced or any(re.search(r"\S\s*\t\s*\S", line) for line in texts):
        return [(number, line.replace('"', " ").split()) for number, line in lines]
    else:
        delimiter = ","
        _check_not_a_column(lines)
    rows = []
    for number, line in lines:
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}") from None
        while cells and not cells[-1]:
            cells.pop()
        rows.append((number, cells))
    margin = min((next((i for i, cell in enumerate(cells) if cell), 0) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows]


def _check_not_a_column(lines: list[Line]) -> None:
    """Lines such as 0,25 may be two columns, or one with decimal commas. Only a plain 2×2 is taken as columns."""
    texts = [line.strip() for _, line in lines]
    if texts and all(re.fullmatch(r"[+-]?\d+,\d+", line) for line in texts):
        below_one = all(line.startswith("0,") for line in texts) or any(line.startswith("-0,") for line in texts)
        if len(texts) > 2 or below_one:
            raise ValueError(
                f"line {lines[0][0]}: {texts[0]!r} may be one number or two; "
                "write a decimal point, or a space after the comma"
            )


def _check_marks(rows: list[Row], usual_mark: str) -> None:
    """A file has one decimal mark. An unusual one must show in a number where it cannot be grouping thousands."""
    marked = {mark: [(line, cell) for line, cells in rows for cell in cells if mark in cell] for mark in ".,"}
    unusual = marked["," if usual_mark == "." else "."]
    if unusual and (marked[usual_mark] or all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in unusual)):
        line, cell = unusual[0]
        raise ValueError(
            f"line {line}: {cell[:40]!r} is ambiguous; use one decimal mark throughout, and no thousands separator"
        )


def _weight(cell: str) -> float:
    if not cell:
        raise ValueError("a cell is empty; write 0 for no weight")
    if re.fullmatch(r"[+-]?0\d+", cell):
        raise ValueError(f"{cell!r} looks like the end of a number that was split at a comma or space")
    decimal = cell.replace(",", ".")
    return parse_number(decimal if _NUMBER.fullmatch(decimal) else cell)


def _matrix(rows: list[Row], usual_mark: str) -> np.ndarray:
    if not rows:
        raise ValueError("there are no rows of numbers")
    values = []
    for index, (line, cells) in enumerate(rows, 1):
        with concerning(f"line {line}"):
            values.append([_weight(cell) for cell in cells])
            if len(cells) != len(values[0]):
                raise ValueError(f"row {index} has {len(cells)} numbers, but row 1 has {len(values[0])}")
    _check_marks(rows, usual_mark)
    return np.array(values)
