import type { Key } from "node:readline"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import { Editor } from "./Editor.js"
import { Keyboard } from "./Keyboard.js"
import type { Line } from "./layout.js"
import { type Footer, Screen } from "./Screen.js"

/** `interrupt` is Ctrl-C, and `again` says that the key before it was too. `end` is Ctrl-D on an empty line. */
export type Input =
  | { readonly kind: "line"; readonly text: string }
  | { readonly kind: "interrupt"; readonly again: boolean }
  | { readonly kind: "end" }

/** The conversation's part of the footer. */
export interface View {
  readonly prompt: () => string
  readonly lines: () => ReadonlyArray<Line>
  /** What Tab can complete the text to. */
  readonly completions: () => ReadonlyArray<string>
}

/** The screen and keyboard, for one approval or one set of questions. */
export interface Dialog {
  readonly print: (lines: ReadonlyArray<Line>) => void
  /** A line typed under the hint. `undefined` if the person dismissed the dialog. */
  readonly read: (hint: ReadonlyArray<Line>, prompt: string) => Effect.Effect<string | undefined>
}

interface Reading extends Footer {
  readonly answer: (text: string | undefined) => void
}

const commonPrefix = (a: string, b: string): string => (b.startsWith(a) ? a : commonPrefix(a.slice(0, -1), b))

/** The person's terminal: a transcript, a line to type in, and dialogs that take both over one at a time. */
export class Terminal {
  readonly #screen = new Screen(process.stdout, () => this.#footer())
  readonly #keyboard = new Keyboard(process.stdin, process.stdout, {
    key: (key) => this.#onKey(key),
    paste: (text) => this.#edit((editor) => editor.insert(text))
  })
  readonly #oneDialog = Effect.unsafeMakeSemaphore(1)
  readonly #editor: Editor
  #view: View | undefined
  #reading: Reading | undefined
  /** What was printed during a dialog. It waits, so that nothing comes between a request and its answer. */
  #held: Array<Line> | undefined
  #waiting = 0
  #interrupted = false
  #open = false

  private constructor(
    readonly inputs: Queue.Queue<Input>,
    history: ReadonlyArray<string>
  ) {
    this.#editor = new Editor(history)
  }

  static make(history: ReadonlyArray<string>): Effect.Effect<Terminal, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.map(Queue.unbounded<Input>(), (inputs) => new Terminal(inputs, history).#start()),
      (terminal) => Effect.sync(() => terminal.release())
    )
  }

  get columns(): number {
    return this.#screen.columns
  }

  #start(): this {
    this.#open = true
    this.#keyboard.start()
    process.stdout.on("resize", this.refresh)
    this.refresh()
    return this
  }

  /** Gives the keyboard back, so that Ctrl-C is a signal again. Printing still works. */
  release(): void {
    const wasOpen = this.#open
    this.#open = false
    this.#screen.draw()
    process.stdout.off("resize", this.refresh)
    if (wasOpen) this.#keyboard.stop()
  }

  readonly refresh = (): void => this.#screen.refresh()

  show(view: View | undefined): void {
    this.#view = view
    this.refresh()
  }

  print(lines: ReadonlyArray<Line>): void {
    if (this.#held === undefined) this.#screen.print(lines)
    else this.#held = this.#held.concat(lines)
  }

  signal(sequence: string): void {
    process.stdout.write(sequence)
  }

  /** Waits for the dialogs before it. What the person was typing is kept for afterwards. */
  dialog<A, E>(use: (dialog: Dialog) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    const dialog: Dialog = {
      print: (lines) => this.#screen.print(lines),
      read: (hint, prompt) => this.#read(hint, prompt)
    }
    const turn = Effect.acquireUseRelease(
      Effect.sync(() => void (this.#held = [])),
      () => use(dialog),
      () =>
        Effect.sync(() => {
          this.#screen.print(this.#held ?? [])
          this.#held = this.#reading = undefined
        })
    )
    return this.#oneDialog.withPermits(1)(turn)
  }

  /** How many requests wait behind the one that is shown. */
  showWaiting(count: number): void {
    if (count !== this.#waiting) this.refresh()
    this.#waiting = count
  }

  /** Ends the dialog that is waiting for a line, if one is. */
  dismiss(): void {
    this.#reading?.answer(undefined)
  }

  #read(lines: ReadonlyArray<Line>, prompt: string): Effect.Effect<string | undefined> {
    return Effect.async((resume) => {
      const answer = (text: string | undefined): void => {
        this.#reading = undefined
        resume(Effect.succeed(text))
      }
      this.#reading = { lines, prompt, editor: new Editor(), answer }
      this.refresh()
    })
  }

  #footer(): Footer | undefined {
    if (!this.#open) return undefined
    if (this.#reading !== undefined) {
      const waiting: Array<Line> = this.#waiting > 0 ? [{ text: `${this.#waiting} more waiting`, style: "dim" }] : []
      return { ...this.#reading, lines: [...waiting, ...this.#reading.lines] }
    }
    const leaving: Array<Line> = this.#interrupted ? [{ text: "Press Ctrl-C again to leave.", style: "dim" }] : []
    return (
      this.#view && { lines: [...this.#view.lines(), ...leaving], prompt: this.#view.prompt(), editor: this.#editor }
    )
  }

  #edit(change: (editor: Editor) => void): void {
    this.#interrupted = false
    change(this.#reading?.editor ?? this.#editor)
    this.refresh()
  }

  #onKey(key: Key): void {
    const again = this.#interrupted
    const chord = `${key.ctrl ? "ctrl-" : ""}${key.meta ? "alt-" : ""}${key.name ?? ""}`
    this.#edit((editor) => {
      if (chord === "ctrl-c") this.#interrupt(editor, again)
      else if (key.name === "escape" && this.#view) this.inputs.unsafeOffer({ kind: "interrupt", again: false })
      else if (chord === "ctrl-d" && editor.text === "") this.#submit(undefined)
      else if (chord === "ctrl-l") this.#screen.clear()
      else if (chord === "ctrl-z") this.#suspend()
      else if (chord === "tab") this.#complete(editor)
      else if (chord === "alt-return") editor.insert("\n")
      else if (chord === "return" || chord === "enter") this.#submit(editor.take())
      else if (key.name !== "return" && key.name !== "enter" && !(key.ctrl && key.meta)) editor.press(key)
    })
  }

  #interrupt(editor: Editor, again: boolean): void {
    this.#interrupted = true
    editor.take()
    if (this.#view !== undefined) this.inputs.unsafeOffer({ kind: "interrupt", again })
    else if (this.#reading !== undefined) this.dismiss()
    // While a session opens or closes nobody takes input, and raw mode has kept the terminal from sending this.
    else process.kill(process.pid, "SIGINT")
  }

  #submit(text: string | undefined): void {
    if (this.#reading !== undefined && (text !== undefined || this.#view === undefined)) this.#reading.answer(text)
    else this.inputs.unsafeOffer(text === undefined ? { kind: "end" } : { kind: "line", text })
  }

  #complete(editor: Editor): void {
    const { text } = editor
    const matches = this.#view?.completions().filter((candidate) => candidate.startsWith(text)) ?? []
    if (text !== "" && matches.length > 0) editor.insert(matches.reduce(commonPrefix).slice(text.length))
  }

  #suspend(): void {
    this.release()
    // To the whole job, as the terminal would send it. Returns once the shell has continued it.
    process.kill(0, "SIGTSTP")
    this.#start()
  }
}
