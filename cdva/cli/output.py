"""Matches as text, JSON and CSV."""

import csv
import json
import sys
from collections.abc import Iterable

from cdva.cli.common import printable
from cdva.errors import SettingsError
from cdva.results import Hit, Interval, Match, Segment, significant

CSV_COLUMNS = (
    "query reference score matched query_start query_end reference_start reference_end segment_score mirrored basis"
)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def clock(seconds: float) -> str:
    minutes, centiseconds = divmod(round(seconds * 100), 6000)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:0{2 if hours else 1}}:{centiseconds / 100:05.2f}"


def span(interval: Interval) -> str:
    return f"{clock(interval[0])}-{clock(interval[1])}"


def segment_line(segment: Segment) -> str:
    notes = "  mirrored" * segment.mirrored + "  by appearance only" * (segment.basis == "appearance")
    return f"query {span(segment.query)}  =  reference {span(segment.reference)}  score {segment.score:.1f}{notes}"


class Printer:
    """Prints results in the form that the options ask for."""

    def __init__(self, as_json: bool, as_csv: bool) -> None:
        if as_json and as_csv:
            raise SettingsError("give --json or --csv, not both")
        self._json, self._csv, self._headed = as_json, as_csv, False

    def match(self, query: str, reference: str, match: Match) -> None:
        if not self._for_programs(query, [(reference, match)]):
            print(f"{'match' if match.matched else 'no match'}  score {match.score:.1f}")
            for segment in match.segments:
                print(f"  {segment_line(segment)}")

    def hits(self, query: str, hits: list[Hit]) -> None:
        if not self._for_programs(query, [(hit.reference, hit) for hit in hits]):
            print(f"{printable(query)}: {sum(hit.matched for hit in hits) or 'none'} matched")
            for rank, hit in enumerate(hits, 1):
                print(f"{rank:3}  {hit.score:5.1f}  {'match' if hit.matched else '-':5}  {printable(hit.reference)}")
                for segment in hit.segments:
                    print(f"{'':19}{segment_line(segment)}")

    def _for_programs(self, query: str, results: Iterable[tuple[str, Match]]) -> bool:
        if self._json:
            for reference, match in results:
                known_as = {"id": match.id} if isinstance(match, Hit) else {}
                print(json.dumps({"query": query, "reference": reference} | match.to_json() | known_as))
        elif self._csv:
            writer = csv.writer(sys.stdout, lineterminator="\n")
            if not self._headed:
                self._headed = True
                writer.writerow(CSV_COLUMNS.split())
            for reference, match in results:
                pair = [
                    spreadsheet_text(query),
                    spreadsheet_text(reference),
                    significant(match.score),
                    _word(match.matched),
                ]
                found = [segment.to_json() for segment in match.segments]
                rows = [[*s["query"], *s["reference"], s["score"], _word(s["mirrored"]), s["basis"]] for s in found]
                writer.writerows(pair + row for row in rows or [[""] * 6 + [match.basis]])
        return self._json or self._csv


def _word(flag: bool) -> str:
    return json.dumps(flag)
