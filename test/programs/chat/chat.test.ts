import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import * as ApprovalDialog from "../../../src/programs/chat/approvalDialog.js"
import * as QuestionDialog from "../../../src/programs/chat/questionDialog.js"
import { StreamedMarkdown, wholeReply } from "../../../src/programs/chat/markdown/StreamedMarkdown.js"
import { Editor } from "../../../src/programs/chat/terminal/Editor.js"
import { render, shown } from "../../../src/programs/chat/terminal/layout.js"
import { visibleWidth as widthOf } from "../../../src/programs/chat/terminal/piTui.js"
import { ChatTranscript } from "../../../src/programs/chat/ChatTranscript.js"

const pieces = [
  "word",
  " ",
  "   ",
  "\n",
  "\r",
  "\t",
  "\x1b[2J",
  "\x9b",
  "\u202e",
  "漢字",
  "ｱｲｳ",
  "👍",
  "Allow? ",
  "x".repeat(30)
]
const anyText = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(""))

const colours = /\x1b\[[\d;]+m/g // oxlint-disable-line no-control-regex

const draw = (blocks, columns = 40) =>
  blocks.flatMap((block) => render(block, columns)).map((row) => row.replace(colours, ""))

describe("an approval", () => {
  it("shows every character of a command, behind a mark, and nothing that a terminal obeys", () => {
    const property = fc.property(anyText, anyText, (text, reason) => {
      const request = { toolName: "bash", arguments: {}, cause: "rule", reason, preview: { kind: "command", text } }
      const rows = draw(ApprovalDialog.requestLines(request))
      const quoted = rows
        .filter((row) => /^ {2}[│↪] /.test(row))
        .map((row) => row.replace("  │ ", "\n").replace(/^ {2}↪ /, ""))
      expect(quoted.join("")).toBe(`\n${shown(text.replaceAll("\r", "\\x0d"))}`)
      expect(rows.filter((row) => widthOf(row) > 40 || /[\p{Cc}\u202e]/u.test(row))).toEqual([])
    })
    fc.assert(property, { seed: 4, numRuns: 300 })
  })

  it.each([
    ["echo \\\r\nrm x", ["echo \\\\x0d", "rm x"]],
    ["echo\u00a0# ; rm x", ["echo\\xa0# ; rm x"]],
    ["echo \u200d# ; rm x", ["echo \\u{200d}# ; rm x"]]
  ])("shows that %j runs a second command", (text, expected) => {
    const request = { toolName: "bash", arguments: {}, cause: "rule", preview: { kind: "command", text } }
    expect(draw(ApprovalDialog.requestLines(request)).slice(3)).toEqual(expected.map((row) => `  │ ${row}`))
  })

  it.each([
    [" Y ", { outcome: "allowed-once" }],
    ["a", { outcome: "allowed-once", grant: true }],
    ["no", { outcome: "rejected" }],
    ["No, use trash", { outcome: "rejected", feedback: "use trash" }],
    ...["", "yes but later", "and then", "now"].map((typed) => [typed, undefined])
  ])("reads %j", (typed, expected) => expect(ApprovalDialog.parseAnswer(typed, { grant: ["x"] })).toEqual(expected))

  it("takes no grant where none is offered", () => expect(ApprovalDialog.parseAnswer("a", {})).toBeUndefined())
})

describe("an answer to a question", () => {
  const question = (labels, more = {}) => ({
    id: "q",
    question: "?",
    options: labels.map((label) => ({ label })),
    ...more
  })
  const hues = ["Red", "Blue"]
  it.each([
    ["2", question(hues), { selected: ["Blue"] }],
    ["blue", question(hues), { selected: ["Blue"] }],
    ["2 shades darker", question(hues), { selected: [], custom: "2 shades darker" }],
    [" ", question(hues), { selected: [] }],
    ["8080", question([]), { selected: [], custom: "8080" }],
    ["1, 2: and green", question(hues, { multiSelect: true }), { selected: hues, custom: "and green" }],
    ["4", question(["2", "4"]), { selected: ["4"] }],
    ["#1", question(["2", "4"]), { selected: ["2"] }],
    ["yes", question(["Go", "Stay"], { intent: { kind: "plan-review", approve: "Go" } }), { selected: ["Go"] }]
  ])("can be %j", (typed, asked, expected) =>
    expect(QuestionDialog.parseAnswer(typed, asked)).toEqual({ id: "q", ...expected })
  )

  it.each([
    ["3", hues, "from 1 to 2"],
    ["1,2", hues, "only one"],
    ["2", ["2", "4"], "both a number and a label"]
  ])("is asked for again after %j", (typed, labels, why) =>
    expect(QuestionDialog.parseAnswer(typed, question(labels))).toContain(why)
  )
})

describe("streamed Markdown", () => {
  const streamed = (deltas) => {
    const reply = new StreamedMarkdown()
    return draw([...deltas.flatMap((delta) => reply.push(delta)), ...reply.end()])
  }

  it("loses no plain text", () => {
    const property = fc.property(fc.array(anyText, { maxLength: 5 }), (deltas) => {
      const rows = streamed(deltas)
      const ink = (text) => text.replace(/\s|\\x0d|```/g, "")
      expect(ink(rows.join(""))).toBe(ink(shown(deltas.join(""))))
      expect(rows.filter((row) => widthOf(row) > 40)).toEqual([])
    })
    fc.assert(property, { seed: 4, numRuns: 300 })
  })

  it("is the same however it is cut, and has nothing that a terminal obeys", () => {
    const marks = [
      "# ",
      "- ",
      "> ",
      "**",
      "`",
      "\n```js\n",
      "\n```\n",
      "|a|b|\n|-|-|\n",
      "[a](http://b)",
      "&#27;[2J",
      "\n\n"
    ]
    const deltas = fc.array(fc.constantFrom(...pieces, ...marks), { maxLength: 30 })
    const property = fc.property(deltas, (cut) => {
      const rows = streamed(cut)
      expect(rows).toEqual(streamed([cut.join("")]))
      expect(rows.join("").replaceAll("\t", "")).not.toMatch(/[\p{Cc}\u202e]/u)
    })
    fc.assert(property, { seed: 4, numRuns: 300 })
  })

  it("draws tables, shows where links lead, and leaves code as it can be copied", () => {
    const long = `\tconst a = "<${"x".repeat(60)}>"`
    const text = `|a|ｱｲｳ|\n|-|-|\n|**1**|漢|\n\n[here](http://h/x)\n\n[1]: http://h/y\n\`\`\`js\n${long}\n\`\`\``
    expect(streamed([text]).filter(Boolean)).toEqual([
      "┌───┬─────┐",
      "│ a │ ｱｲｳ │",
      "├───┼─────┤",
      "│ 1 │ 漢  │",
      "└───┴─────┘",
      "here (http://h/x)",
      "[1]: http://h/y",
      "```js",
      long,
      "```"
    ])
    expect(
      wholeReply(text)
        .flatMap((block) => render(block, 40))
        .join()
    ).toContain("\x1b[35mconst")
  })

  it("shows quotes that are nested too deep to parse", () =>
    expect(streamed([`${">".repeat(15_000)} deep`]).join("")).toContain("deep"))
})

it("a reply is shown once, though the transcript caught up before its deltas came", () => {
  const [log, printed] = [[], []]
  const transcript = new ChatTranscript(
    { log, header: {} },
    { columns: 40, print: (lines) => printed.push(...draw(lines)) }
  )
  const delta = (text) => transcript.receive({ type: "assistant/delta", data: { kind: "text", text } })
  delta("One\nTw")
  log.push({
    type: "assistant/message",
    seq: 0,
    data: { step: 1, message: { content: [{ type: "text", text: "One\nTwo\n" }] } }
  })
  transcript.catchUp()
  delta("o\n")
  transcript.receive(log[0])
  delta("Three\n\nFour\n")
  expect(printed).toEqual(["", "One", "Two", "", "Three"])
})

it("a hook can ring the bell or set the title, and do nothing else to the terminal", () => {
  const signalled = []
  const transcript = new ChatTranscript(
    { log: [], header: {} },
    { columns: 40, print: () => {}, signal: (text) => signalled.push(text) }
  )
  const harmless = ["\x07", "\x1b]0;Done\x07"]
  const harmful = ["\x1b[2J", "\x1b]52;c;aGk=\x07", "\x1b]0;a\x07\x1b[2K", "\x1b]0;unfinished", "\x07Allow? "]
  for (const [seq, terminalSequence] of [...harmless, ...harmful].entries()) {
    const data = { turn: 1, point: "Stop", handlerId: "h", decision: "pass", durationMs: 1, terminalSequence }
    transcript.receive({
      type: "hook/invoked",
      seq: 2 * seq,
      data: { ...data, dialect: "codex", label: "", source: "" }
    })
    transcript.receive({ type: "hook/result", seq: 2 * seq + 1, data })
  }
  expect(signalled).toEqual(harmless)
})

describe("the editor", () => {
  const typed = (editor, ...keys) => keys.map((key) => editor.press(key)).at(-1)

  it.each([3, 100, 1000])("sends a paste of %i lines whole, with its tabs and controls, and draws none", (length) => {
    const text = ` ${Array.from({ length }, (_, line) => `漢\t\x1b\x9b\u202e${line}`).join("\n")}\n`
    const editor = new Editor()
    editor.insert(text.replaceAll("\n", "\r\n"))
    const { rows } = editor.view("> ", 80, 24)
    expect(rows.length).toBeLessThan(12)
    expect(rows.join("")).not.toMatch(/[\p{Cc}\u202e]/u)
    expect(typed(editor, "\x1bOP", "\r")).toBe(text)
  })

  it.each(["\n", "\x1b\r", "\x1b[13;2u", "\x1b[27;2;13~"])("starts a new line on %j", (key) =>
    expect(typed(new Editor(), "a", key, "b", "\r")).toBe("a\nb")
  )

  it("keeps the draft and its cursor through Up and Down", () => {
    const editor = new Editor({ history: ["old"] })
    typed(editor, "a", "c", "\x1b[D", "\x1b[A")
    expect(editor.text).toBe("old")
    expect(typed(editor, "\x1b[B", "b", "\r")).toBe("abc")
  })

  it("measures half-width kana as one cell each", () => {
    const editor = new Editor()
    editor.insert("ｱｲｳ漢")
    expect(editor.view("> ", 80, 24).cursor).toEqual({ row: 0, column: 7 })
  })
})
