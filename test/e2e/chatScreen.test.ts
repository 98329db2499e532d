import { describe, expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { systemProgram } from "../support/systemProgram.js"
import { openTmux } from "../support/tmux.js"

const unconfined = ["--sandbox", "danger-full-access"]
const occurrences = (text, part) => text.split(part).length - 1

describe.skipIf(!systemProgram("tmux", "apt-get install tmux"))("the chat's screen", () => {
  it("keeps the scrollback and one copy of the draft through resizes, with wide characters", async () => {
    const steps = Array.from({ length: 30 }, (_, index) => `${index + 1}. step`).join("\n")
    const server = await chatServer([`| 名前 | kana |\n|---|---|\n| 漢字 | ｱｲｳ |\n\n${steps}\n\nLast words.`])
    const tmux = openTmux(makeWorld(), [...modelFlags(server), ...unconfined, "Show a table"])
    await tmux.shows("1 step ·")
    const transcript = tmux.screen().split("\n>\n")[0]
    expect(transcript).toContain("│ 名前 │ kana │\n├──────┼──────┤\n│ 漢字 │ ｱｲｳ  │")
    expect(transcript).toContain(steps)
    expect(transcript).toMatch(/^before the chat/)

    tmux.type("ｱｲｳ漢👍")
    await expect.poll(tmux.cursorColumn).toBe(9)
    tmux.press("C-j")
    tmux.type(`START ${"漢字 word ".repeat(11)}END`)
    await tmux.shows("END")
    for (const [columns, rows] of [
      [41, 24],
      [100, 30],
      [34, 20],
      [80, 24]
    ]) {
      tmux.resize(columns, rows)
      // Drawn for this width, the draft's first long row comes close to it.
      const row = new RegExp(
        `^ {2}START.{${Math.floor((columns - 16) * 0.75)},${Math.floor((columns - 6) * 0.82)}}$`,
        "m"
      )
      await expect.poll(tmux.screen, { timeout: 20_000 }).toMatch(row)
      const screen = tmux.screen()
      expect(["ｱｲｳ漢👍", "START", "END"].map((part) => occurrences(screen, part))).toEqual([1, 1, 1])
      expect(screen).toContain(`${transcript}\n> ｱｲｳ`)
    }
    expect(server.requests).toHaveLength(1)
  })

  it("shows a command's last lines as it runs, expands its result, and has a status line", async () => {
    const command = "seq 101 120; until [ -e seen ]; do sleep 0.05; done; echo finished"
    const script = [{ tool: "bash", input: { command, description: "Count" } }, "Counted.", "Edited."]
    const server = await chatServer(script, { contextWindow: 100_000 })
    const world = makeWorld()
    world.env.EDITOR = "sed -i s/rough/polished/"
    const tmux = openTmux(world, [...modelFlags(server), ...unconfined, "Count up"])
    await tmux.shows("    116\n    117\n    118\n    119\n    120\n")
    world.put({ "workspace/seen": "" })
    await tmux.shows("… 18 more lines (Ctrl-O)\n    119\n    120\n    finished")
    await expect
      .poll(tmux.screen, { timeout: 20_000 })
      .toMatch(/scripted · danger-full-access.* · context [1-9]\d?% · cost unk/)
    expect(tmux.screen()).not.toContain("116")

    tmux.press("C-o")
    await tmux.shows("Show the result of:")
    tmux.press("Enter")
    await tmux.shows("│ 101\n  │ 102")

    tmux.press("C-r")
    tmux.type("count")
    await tmux.shows("Nothing matches.")
    tmux.press("C-c")
    tmux.type("a rough draft")
    tmux.press("C-g")
    await tmux.shows("> a polished draft")
    tmux.press("Enter")
    await tmux.shows("Edited.")
    expect(textOfMessage(server.requests.at(-1).messages.at(-1))).toBe("a polished draft")
    tmux.press("C-r")
    tmux.type("DRAFT pol")
    tmux.press("Enter")
    await expect.poll(() => occurrences(tmux.screen(), "> a polished draft")).toBe(2)
  })
})
