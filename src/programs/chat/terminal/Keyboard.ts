import { StdinBuffer } from "./piTui.js"

export interface KeyHandlers {
  /** One character, or one key's escape sequence. */
  readonly key: (key: string) => void
  readonly paste: (text: string) => void
}

// Bracketed paste, then kitty's and xterm's ways to tell Shift-Enter from Enter.
const modesOn = "\x1b[?2004h\x1b[>1u\x1b[>4;1m"
const modesOff = "\x1b[>4m\x1b[<u\x1b[?2004l"

/** The terminal's input in raw mode. A paste arrives whole, so no key in it acts and no newline in it submits. */
export class Keyboard {
  readonly #buffer = new StdinBuffer({ timeout: 50 })
  #previous = ""

  constructor(
    private readonly input: NodeJS.ReadStream,
    private readonly output: NodeJS.WriteStream,
    handlers: KeyHandlers
  ) {
    this.#buffer.on("paste", handlers.paste)
    this.#buffer.on("data", (key) => {
      const previous = this.#previous
      this.#previous = key
      // The buffer gives the two halves of an emoji apart.
      if (/^[\ud800-\udbff]$/.test(key) || (key === "\n" && previous === "\r")) return
      handlers.key(/^[\udc00-\udfff]$/.test(key) ? previous + key : key)
    })
  }

  start(): void {
    this.input.setRawMode(true).setEncoding("utf8").on("data", this.#onData).resume()
    this.output.write(modesOn)
  }

  stop(): void {
    this.output.write(modesOff)
    this.input.setRawMode(false).off("data", this.#onData).pause()
    this.#buffer.clear()
  }

  readonly #onData = (text: string): void => this.#buffer.process(text)
}
