import * as os from "node:os"
import * as path from "node:path"
import * as Redacted from "effect/Redacted"
import type { FieldPath } from "../../shared/config/yamlFile.js"

export interface Fault {
  readonly at: FieldPath
  readonly problem: string
}

const reference = /\$\{([^{}]*(?:\$\{[^{}]*\}[^{}]*)*)\}/g
const variable = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s
const workspaceNames = ["workspaceFolder", "workspaceRoot", "workspaceFolderBasename", "CLAUDE_PROJECT_DIR"]
/** These variables are not redacted: their values are not secret, and errors are clearer with them. */
const publicNames = ["HOME", "PATH", "PWD", "USER", "TMPDIR"]

/** Expands the variables of one entry, and records the faults, the secrets and the variables that it read. */
export class Variables {
  readonly faults: Array<Fault> = []
  /** Each value that came from the environment, under its reference. */
  readonly secrets: Record<string, Redacted.Redacted> = {}
  /** The variables that were read, with the field that each was read for. */
  readonly read: Array<{ readonly name: string; readonly at: FieldPath }> = []
  usesWorkspace = false
  readonly #builtIn: ReadonlyMap<string, string>

  constructor(workspace: string, more: Readonly<Record<string, string>>) {
    this.#builtIn = new Map(
      Object.entries({
        workspaceFolder: workspace,
        workspaceRoot: workspace,
        workspaceFolderBasename: path.basename(workspace),
        CLAUDE_PROJECT_DIR: workspace,
        userHome: os.homedir(),
        pathSeparator: path.sep,
        "/": path.sep,
        ...more
      })
    )
  }

  /** The variable's value, if it is set. */
  optional(name: string, at: FieldPath): string | undefined {
    const value = Object.hasOwn(process.env, name) ? process.env[name] : undefined
    if (value === undefined || publicNames.includes(name)) return value
    this.secrets[`\${${name}}`] = Redacted.make(value)
    this.read.push({ name, at })
    return value
  }

  required(name: string, at: FieldPath): string {
    return this.optional(name, at) ?? this.fault(at, `The variable ${name} is not set.`)
  }

  /** Expands in one pass, so a value that itself looks like a reference stays as it is. */
  expand(text: string, at: FieldPath): string {
    return text.replace(reference, (whole, inner: string) => {
      const [, name = inner, fallback] = variable.exec(inner) ?? []
      const builtIn = this.#builtIn.get(name)
      this.usesWorkspace ||= workspaceNames.includes(name)
      if (builtIn !== undefined) return builtIn
      if (fallback !== undefined) return this.optional(name, at) || this.expand(fallback, at)
      if (variable.test(inner)) return this.required(name, at)
      return /^\w+[:.]\w/.test(inner)
        ? this.fault(
            at,
            `Only its own editor can fill in ${whole}. Put the value in a variable, and write \${env:NAME}.`
          )
        : whole
    })
  }

  fault(at: FieldPath, problem: string): "" {
    this.faults.push({ at, problem })
    return ""
  }
}
