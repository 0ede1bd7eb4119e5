"""The summary of a build of contacts, for people."""

from mapreduce.contacts.summary import Summary
from readers.report import count_line, describe
from tinyrec.cli.findings import finding_sections, in_sections
from tinyrec.cli.output import printable


def render(summary: Summary) -> str:
    lines = [
        count_line(summary.records, "records"),
        count_line(summary.tweets, "tweets"),
        count_line(summary.replies, "replies"),
        count_line(summary.retweets, "retweets"),
        count_line(summary.users, "users with a contact"),
        count_line(summary.pairs, "pairs"),
    ]
    if most := summary.most_contacts:
        lines.append(count_line(most.contacts, f"contacts of user {most.user_id}, the most"))
    left_out = [count_line(count, reason) for reason, count in summary.left_out.items()]
    most_used = [count_line(uses, printable(f"#{tag}")) for tag, uses in summary.most_used.items()]
    sections = {
        "Left out": [*left_out, *describe(summary.unreadable)],
        **finding_sections(summary.bad, summary.doubts),
        "Most used of --exclude-top": most_used,
    }
    return in_sections(lines, sections)
