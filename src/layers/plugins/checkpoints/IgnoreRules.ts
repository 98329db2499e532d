import { createHash } from "node:crypto"
import ignore, { type Ignore } from "ignore"
import type { IgnoreFile } from "../../../services/WorkspaceTree.js"

interface Level extends IgnoreFile {
  /** The folder of the workspace that its patterns start at, with a slash. Empty for the workspace and above. */
  readonly base: string
  patterns?: Ignore
}

/** The `.gitignore` files that hold in one folder, outermost first. */
export class IgnoreRules {
  /** Equal keys leave out the same paths. */
  constructor(
    readonly key: string,
    private readonly levels: ReadonlyArray<Level> = []
  ) {}

  with(file: IgnoreFile, base = ""): IgnoreRules {
    const key = createHash("sha256")
      .update(JSON.stringify([this.key, base, file.prefix, file.text]))
      .digest("base64")
    return new IgnoreRules(key.slice(0, 16), [...this.levels, { ...file, base }])
  }

  ignores(path: string, isFolder: boolean): boolean {
    for (const level of this.levels.toReversed()) {
      level.patterns ??= ignore({ ignorecase: false, allowRelativePaths: true }).add(level.text)
      // A workspace is worth saving even if the repository around it ignores all of it.
      if (level.prefix !== "" && level.patterns.ignores(level.prefix)) continue
      const { ignored, unignored } = level.patterns.test(
        `${level.prefix}${path.slice(level.base.length)}${isFolder ? "/" : ""}`
      )
      if (ignored || unignored) return ignored
    }
    return false
  }
}
