import { type HookExit, HookFailure } from "../../../services/HookRunner.js"

export const tooLong = (limit: number, partial?: HookExit): HookFailure =>
  new HookFailure({ message: `wrote more than the limit of ${limit} bytes (limits.hookOutputBytes)`, partial })

/** The start of a hook's output, up to a limit. */
export class HookOutput {
  readonly #chunks: Array<Uint8Array> = []
  #bytes = 0

  constructor(
    private readonly limit: number,
    private onFirstLine?: ((line: string) => void) | undefined
  ) {}

  get overflowed(): boolean {
    return this.#bytes > this.limit
  }

  /** False once there has been too much. */
  add(chunk: Uint8Array): boolean {
    if (this.#bytes < this.limit) this.#chunks.push(chunk.subarray(0, this.limit - this.#bytes))
    this.#bytes += chunk.length
    if (this.onFirstLine !== undefined && chunk.includes(0x0a)) {
      this.onFirstLine(this.text().split("\n", 1).join(""))
      this.onFirstLine = undefined
    }
    return !this.overflowed
  }

  text(): string {
    return new TextDecoder().decode(Buffer.concat(this.#chunks))
  }
}
