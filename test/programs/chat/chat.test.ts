import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import * as ApprovalDialog from "../../../src/programs/chat/approvalDialog.js"
import * as QuestionDialog from "../../../src/programs/chat/questionDialog.js"
import { StreamedText } from "../../../src/programs/chat/StreamedText.js"
import { Editor } from "../../../src/programs/chat/terminal/Editor.js"
import { rowsOf, shown, widthOf } from "../../../src/programs/chat/terminal/layout.js"
import { Transcript } from "../../../src/programs/chat/Transcript.js"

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
  "👍",
  "Allow? ",
  "x".repeat(30)
]
const anyText = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(""))

const draw = (lines, columns = 40) => lines.flatMap((line) => rowsOf(line, columns))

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
  const colours = ["Red", "Blue"]
  it.each([
    ["2", question(colours), { selected: ["Blue"] }],
    ["blue", question(colours), { selected: ["Blue"] }],
    ["2 shades darker", question(colours), { selected: [], custom: "2 shades darker" }],
    [" ", question(colours), { selected: [] }],
    ["8080", question([]), { selected: [], custom: "8080" }],
    ["1, 2: and green", question(colours, { multiSelect: true }), { selected: colours, custom: "and green" }],
    ["4", question(["2", "4"]), { selected: ["4"] }],
    ["#1", question(["2", "4"]), { selected: ["2"] }],
    ["yes", question(["Go", "Stay"], { intent: { kind: "plan-review", approve: "Go" } }), { selected: ["Go"] }]
  ])("can be %j", (typed, asked, expected) =>
    expect(QuestionDialog.parseAnswer(typed, asked)).toEqual({ id: "q", ...expected })
  )

  it.each([
    ["3", colours, "from 1 to 2"],
    ["1,2", colours, "only one"],
    ["2", ["2", "4"], "both a number and a label"]
  ])("is asked for again after %j", (typed, labels, why) =>
    expect(QuestionDialog.parseAnswer(typed, question(labels))).toContain(why)
  )
})

it("streamed text loses nothing, however it is cut", () => {
  const property = fc.property(fc.array(anyText, { maxLength: 5 }), (deltas) => {
    const reply = new StreamedText()
    const rows = draw([...deltas.flatMap((delta) => reply.push(delta, 40)), ...reply.end()])
    const ink = (text) => text.replace(/\s|\\x0d/g, "")
    expect(ink(rows.join(""))).toBe(ink(shown(deltas.join(""))))
    expect(rows.filter((row) => widthOf(row) > 40)).toEqual([])
  })
  fc.assert(property, { seed: 4, numRuns: 300 })
})

it("a reply is shown once, though the transcript caught up before its deltas came", () => {
  const [log, printed] = [[], []]
  const transcript = new Transcript(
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
  delta("Three\n")
  expect(printed).toEqual(["", "One", "Two", "", "Three"])
})

it("a hook can ring the bell or set the title, and do nothing else to the terminal", () => {
  const signalled = []
  const transcript = new Transcript(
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

it("a paste that is taller than the screen shows its end, and is sent whole", () => {
  const text = Array.from({ length: 100 }, (_, line) => `漢\t${line}`).join("\n")
  const editor = new Editor()
  editor.insert(text.replaceAll("\n", "\r\n"))
  expect(editor.view("> ", 80, 2)).toEqual({ rows: ["… 漢    98", "  漢    99"], cursor: { row: 1, column: 10 } })
  editor.press({ name: "f1", sequence: "\x1bOP" })
  expect(editor.take()).toBe(text)
})
