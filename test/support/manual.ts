// Reads the README and the pages under docs/.
import * as fs from "node:fs"
import * as path from "node:path"
import { projectRoot } from "./files.js"

export const read = (page: string) => fs.readFileSync(path.join(projectRoot, page), "utf8")

export const manual = fs
  .readdirSync(path.join(projectRoot, "docs"))
  .flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))

export const pages = ["README.md", "CONTRIBUTING.md", ...manual]

export const blocksOf = (page: string, language: string) =>
  [...read(page).matchAll(/^```(\w*)\n([^]*?)^```/gm)].flatMap(([, given, code]) => (given === language ? code : []))
