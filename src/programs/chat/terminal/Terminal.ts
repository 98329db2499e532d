import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import { Editor, type EditorOptions, isKey, type Completions } from "./Editor.js"
import { Keyboard } from "./Keyboard.js"
import type { Block, Line } from "./layout.js"
import { type Footer, Screen } from "./Screen.js"

/**
 * `interrupt` is Esc or Ctrl-C, and `again` says that this is a second Ctrl-C. `end` is Ctrl-D on an empty line.
 * `expand` is Ctrl-O, and `edit` is Ctrl-G.
 */
export type TerminalInput =
  | { readonly kind: "line"; readonly text: string }
  | { readonly kind: "interrupt"; readonly again: boolean }
  | { readonly kind: "end" | "expand" | "edit" }

/** The conversation's part of the footer. */
export interface View {
  readonly prompt: () => string
  readonly lines: () => ReadonlyArray<Block>
  readonly status: () => Line
  readonly suggest: (beforeCursor: string) => Completions | undefined
}

export type ReadOptions = Pick<EditorOptions, "choices" | "orTyped" | "secret">

/** The screen and keyboard, for one approval, one set of questions or one choice. */
export interface Dialog {
  readonly print: (blocks: ReadonlyArray<Block>) => void
  /** A line typed under the hint, or a choice's value. `undefined` if the person dismissed the dialog. */
  readonly read: (hint: ReadonlyArray<Line>, prompt: string, options?: ReadOptions) => Effect.Effect<string | undefined>
}

interface OpenField extends Footer {
  readonly answer: (text: string | undefined) => void
  /** Esc, Ctrl-C and Ctrl-D go to the conversation, and do not dismiss it. */
  readonly isRequest: boolean
}

/** The person's terminal: a transcript, a line to type in, and dialogs that take both over one at a time. */
export class Terminal {
  readonly #screen = new Screen(process.stdout, () => this.#footer())
  readonly #keyboard = new Keyboard(process.stdin, process.stdout, {
    key: (key) => this.#onKey(key),
    paste: (text) => this.#edit((editor) => editor.insert(text))
  })
  readonly #oneDialog = Effect.unsafeMakeSemaphore(1)
  /** The editor for the conversation, as opposed to a dialog's. */
  readonly editor: Editor
  #view: View | undefined
  #reading: OpenField | undefined
  #search: OpenField | undefined
  /** What was printed during a dialog. It waits, so that nothing comes between a request and its answer. */
  #held: Array<Block> | undefined
  #waiting = 0
  #interrupted = false
  #open = false

  private constructor(
    readonly inputs: Queue.Queue<TerminalInput>,
    history: ReadonlyArray<string>
  ) {
    this.editor = new Editor({ history, suggest: (text) => this.#view?.suggest(text) })
  }

  static make(history: ReadonlyArray<string>): Effect.Effect<Terminal, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.map(Queue.unbounded<TerminalInput>(), (inputs) => new Terminal(inputs, history).#start()),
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

  print(blocks: ReadonlyArray<Block>): void {
    if (this.#held === undefined) this.#screen.print(blocks)
    else for (const block of blocks) this.#held.push(block)
  }

  signal(sequence: string): void {
    process.stdout.write(sequence)
  }

  /** Waits for the dialogs before it. What the person was typing is kept for afterwards. */
  dialog<A, E, R>(use: (dialog: Dialog) => Effect.Effect<A, E, R>, kind?: "request"): Effect.Effect<A, E, R> {
    const read: Dialog["read"] = (lines, prompt, options) =>
      Effect.async((resume) => {
        const answer = (text: string | undefined): void => {
          this.#reading = undefined
          resume(Effect.succeed(text))
        }
        this.#reading = { lines, prompt, editor: new Editor(options), answer, isRequest: kind === "request" }
        this.refresh()
      })
    const turn = Effect.acquireUseRelease(
      Effect.sync(() => void (this.#held = [])),
      () => use({ print: (blocks) => this.#screen.print(blocks), read }),
      () =>
        Effect.sync(() => {
          this.#screen.print(this.#held ?? [])
          this.#held = this.#reading = undefined
        })
    )
    return this.#oneDialog.withPermits(1)(turn)
  }

  /** Lets another program have the terminal. Output and requests wait until it ends. */
  lend<A, E>(program: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return this.dialog(() =>
      Effect.acquireUseRelease(
        Effect.sync(() => this.release()),
        () => program,
        () => Effect.sync(() => this.#start())
      )
    )
  }

  /** How many requests wait behind the one that is shown. */
  showWaiting(count: number): void {
    if (count !== this.#waiting) this.refresh()
    this.#waiting = count
  }

  get #focus(): OpenField | undefined {
    return this.#reading ?? this.#search
  }

  #footer(): Footer | undefined {
    if (!this.#open) return undefined
    const [focus, view] = [this.#focus, this.#view]
    if (focus !== undefined) {
      const waiting: Array<Line> = this.#waiting > 0 ? [{ text: `${this.#waiting} more waiting`, style: "dim" }] : []
      return { ...focus, lines: [...waiting, ...focus.lines] }
    }
    const leaving: Line = { text: "Press Ctrl-C again to leave.", style: "dim", fit: "clip" }
    const status = this.#interrupted ? leaving : view?.status()
    return view && { lines: view.lines(), prompt: view.prompt(), editor: this.editor, status }
  }

  #edit(change: (editor: Editor) => void): void {
    this.#interrupted = false
    change(this.#focus?.editor ?? this.editor)
    this.refresh()
  }

  #onKey(key: string): void {
    const [again, focus] = [this.#interrupted, this.#focus]
    const send = (input: TerminalInput): void => void this.inputs.unsafeOffer(input)
    this.#edit((editor) => {
      const ends = isKey(key, "ctrl+d") && editor.text === ""
      if (focus?.isRequest === false && (ends || isKey(key, "escape", "ctrl+c"))) focus.answer(undefined)
      else if (ends) send({ kind: "end" })
      else if (isKey(key, "ctrl+c")) this.#interrupt(editor, again)
      else if (isKey(key, "escape")) {
        if (!editor.closeMenu() && this.#view !== undefined) send({ kind: "interrupt", again: false })
      } else if (isKey(key, "ctrl+l")) this.#screen.clear()
      else if (isKey(key, "ctrl+z")) this.#suspend()
      else if (isKey(key, "ctrl+r")) {
        if (focus === undefined) this.#searchHistory()
        else if (focus === this.#search) editor.press("\x1b[B")
      } else if (focus === undefined && isKey(key, "ctrl+o")) send({ kind: "expand" })
      else if (focus === undefined && isKey(key, "ctrl+g")) send({ kind: "edit" })
      else {
        const text = editor.press(key)
        if (text !== undefined && focus !== undefined) focus.answer(text)
        else if (text !== undefined) send({ kind: "line", text })
      }
    })
  }

  #interrupt(editor: Editor, again: boolean): void {
    this.#interrupted = true
    editor.take()
    if (this.#view !== undefined) this.inputs.unsafeOffer({ kind: "interrupt", again })
    // While a session opens or closes nobody takes input, so send the SIGINT that raw mode has suppressed.
    else process.kill(process.pid, "SIGINT")
  }

  #searchHistory(): void {
    const choices = this.editor.history.toReversed().map((text) => ({ value: text, label: text }))
    const answer = (text: string | undefined): void => {
      this.#search = undefined
      if (text === undefined) return
      this.editor.take()
      this.editor.text = text
    }
    this.#search = { lines: [], prompt: "Search history: ", editor: new Editor({ choices }), answer, isRequest: false }
  }

  #suspend(): void {
    this.release()
    // To the whole job, as the terminal would send it. Returns once the shell has continued it.
    process.kill(0, "SIGTSTP")
    this.#start()
  }
}
