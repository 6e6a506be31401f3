import asyncio

from bot.supervisor import supervised


async def test_a_child_that_keeps_stopping_is_restarted_and_explained_once(caplog):
    async with supervised("Redis", ["false"], explain=lambda: "The disk is full."):
        async with asyncio.timeout(30):
            while caplog.text.count("Restarting it") < 2:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    assert caplog.text.count("The disk is full.") == 1
