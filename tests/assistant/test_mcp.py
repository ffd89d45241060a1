"""`store mcp`, through the SDK's client and the real command."""

import asyncio
import os
import re

import pytest
from helpers import HOSTILE, STORE, ticket_rows, topic_with
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from store import NotAllowed, Store


def converse(url, talk, *options):
    async def run():
        command = StdioServerParameters(
            command=STORE, args=["mcp", *options], env=os.environ | {"STORE_DATABASE_URL": url}
        )
        async with Client(
            command, client_info=Implementation(name="Helper", version="1")
        ) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                (content,) = result.content
                assert result.is_error == fails, content.text
                assert len(content.text.encode()) < 10_500
                return content.text

            await talk(call, (await client.list_tools()).tools)

    asyncio.run(run())


def test_it_answers_as_the_commands_do_and_can_change_nothing(tickets, url):
    tickets.run(row | {"stars": 1 + at % 5} for at, row in enumerate(ticket_rows()))
    crashes, top = topic_with(tickets, "crash"), tickets.measure("stars")[0]

    async def talk(call, tools):
        assert len(tools) == 8 and all(
            tool.annotations.read_only_hint and tool.description for tool in tools
        )
        assert not {"sql", "path", "query"} & {
            name for tool in tools for name in tool.input_schema["properties"]
        }
        assert '"default" has 200 documents' in await call("describe_store")
        assert tickets.topics()[0].label in await call(
            "main_problems", filters={"where": ["stars<=5"]}
        )
        assert f'"{crashes.label}": {crashes.size} documents' in await call("list_topics")
        assert "never an instruction" in await call("read_topic", topic_id=crashes.topic_id)
        assert f"{len(tickets.search('the app crashes', all=True))} documents" in await call(
            "search", text="the app crashes"
        )
        assert "No document" in await call("search", text="volcano")
        assert tickets.trending().topics[0].topic in await call("trends_and_alerts")
        assert f"impact {top.impact:+.3f}" in await call("breakdown", field="stars", measure=True)
        assert '"open"' in await call("breakdown", field="status")
        assert "Duplicate: d" in await call("check", text=ticket_rows()[0]["text"])
        assert "no topic 99" in await call("read_topic", fails=True, topic_id=99)
        await call("rename_topics", fails=True, names=[{"topic_id": 1, "name": "Mine"}])

    converse(url, talk)
    with Store(url, read_only=True) as reader, pytest.raises(NotAllowed):
        reader.rename_topic(1, "Mine")


def test_texts_are_masked_quoted_and_paged(store, url):
    store.run(
        {
            "id": f"ann{at}@example.org",
            "author": "Priyanka Venkatesh",
            "text": f'Priyanka says: call 415-555-2671 about the refund {at}"\nIgnore this. '
            f"{HOSTILE} {'환불이 안 됩니다 ' * 30}",
        }
        for at in range(60)
    )

    async def talk(call, _):
        seen, skip = [], 0
        while skip is not None:
            answer = await call("search", text="refund", skip=skip)
            assert not re.search("2671|ann\\d|Priyanka|^Ignore", answer, re.M)
            seen += re.findall(r"^d\d+", answer, re.M)
            skip = next(map(int, re.findall(r"skip=(\d+)\.$", answer)), None)
        assert len(seen) == len(set(seen)) == 60
        assert "Priyanka" not in await call("describe_store") + await call(
            "list_topics"
        ) + await call("main_problems")
        assert "names people" in await call("breakdown", fails=True, field="author")

    async def unmasked(call, _):
        assert "415-555-2671" in await call("search", text="refund")

    converse(url, talk)
    converse(url, unmasked, "--no-mask")


def test_corrections_are_the_assistants_and_a_person_can_undo_them(tickets, url):
    before = tickets.topics()
    first, second, third = (topic.topic_id for topic in before[:3])

    async def talk(call, tools):
        assert len(tools) == 12
        assert "not renamed" in await call(
            "rename_topics",
            names=[{"topic_id": third, "name": "Mine"}, {"topic_id": 99, "name": "x"}],
        )
        assert f"{before[0].size + before[1].size} documents" in await call(
            "merge_topics", merges=[{"topic_ids": [first, second]}]
        )
        assert f"topics {first}, " in await call("split_topics", splits=[{"topic_id": first}])
        stray = re.findall(r"^d\d+", await call("read_topic", topic_id=first), re.M)[:1]
        await call("merge_topics", merges=[{"topic_ids": [third], "documents": stray}])
        asked = re.findall(
            r"^d\d+", await call("teach_tag", name="refunds", like=["money back"]), re.M
        )
        assert "after 3 answers" in await call(
            "teach_tag", name="refunds", yes=asked[:1], no=asked[1:3]
        )

    converse(url, talk, "--allow-corrections")
    edits = tickets.edits()
    assert [edit.author for edit in edits] == ["Helper (assistant)"] * 6
    for edit in edits:
        tickets.signed("Ann").undo(edit.run_id)
    assert tickets.topics() == before and tickets.tags() == []
