import { isInside } from "../../shared/files/realPath.js"
import { fields } from "./askGit.js"
import { pointedAt } from "./repository.js"

export interface Setting {
  readonly key: string
  readonly value: string
}

/** From the output of `git config --list -z`. */
export const settingsIn = (listing: Buffer): ReadonlyArray<Setting> =>
  fields(listing).map((entry) => {
    const [key = "", ...lines] = entry.split("\n")
    return { key, value: lines.length === 0 ? "true" : lines.join("\n") }
  })

/** Settings that `init`, `clone` and everyday work write, and that name no program or other file. */
const harmlessKey = new RegExp(
  "^(" +
    [
      "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol)",
      "core\\.sparsecheckout(cone)?|index\\.sparse|extensions\\.(objectformat|refstorage|worktreeconfig)",
      "user\\.(name|email)|init\\.defaultbranch|pull\\.(rebase|ff)|push\\.(default|autosetupremote)|(commit|tag)\\.gpgsign",
      "remote\\..+\\.(url|pushurl|fetch|push|tagopt|promisor|partialclonefilter)",
      "branch\\..+\\.(remote|merge|rebase|description)|submodule\\.(.+\\.)?(url|active)|lfs\\.repositoryformatversion"
    ].join("|") +
    ")$"
)

/**
 * Whether a git setting is harmless. An `ext::…` URL runs a program, and a work tree elsewhere lets git write there.
 */
export const runsNothing = ({ key, value }: Setting, gitDir: string, roots: ReadonlyArray<string>): boolean =>
  key === "core.worktree"
    ? roots.some((root) => isInside(root, pointedAt(gitDir, value) ?? "/"))
    : harmlessKey.test(key) && !/^[\w+-]+::/.test(value)

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`

export const asConfigText = ({ key, value }: Setting): string => {
  const [section, ...rest] = key.split(".")
  const name = rest.pop()
  return `[${section}${rest.length > 0 ? ` ${quoted(rest.join("."))}` : ""}]\n\t${name} = ${quoted(value)}\n`
}
