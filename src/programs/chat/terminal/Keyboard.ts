import * as readline from "node:readline"

export interface KeyHandlers {
  readonly key: (key: readline.Key) => void
  readonly paste: (text: string) => void
}

/** The terminal's input in raw mode. A paste arrives whole, so no key in it acts and no newline in it submits. */
export class Keyboard {
  #pasted: Array<string> | undefined
  #previous: string | undefined

  constructor(
    private readonly input: NodeJS.ReadStream,
    private readonly output: NodeJS.WriteStream,
    private readonly handlers: KeyHandlers
  ) {
    readline.emitKeypressEvents(input)
  }

  start(): void {
    this.input.setRawMode(true).on("keypress", this.#onKeypress).resume()
    this.output.write("\x1b[?2004h")
  }

  stop(): void {
    this.output.write("\x1b[?2004l")
    this.input.setRawMode(false).off("keypress", this.#onKeypress).pause()
  }

  readonly #onKeypress = (_: unknown, key: readline.Key): void => {
    const endsCrLf = key.sequence === "\n" && this.#previous === "\r"
    this.#previous = key.sequence
    if (key.name === "paste-start") this.#pasted ??= []
    else if (key.name === "paste-end") {
      this.handlers.paste(this.#pasted?.join("") ?? "")
      this.#pasted = undefined
    } else if (this.#pasted !== undefined) this.#pasted.push(key.sequence ?? "")
    else if (!endsCrLf) this.handlers.key(key)
  }
}
