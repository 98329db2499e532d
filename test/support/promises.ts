import { onTestFinished } from "vitest"
import { createHost, type Model } from "../../src/promises.js"

/** A host that closes when the test ends. */
export const hostWith = async (options: Parameters<typeof createHost>[0]) => {
  const host = await createHost(options)
  onTestFinished(() => host.close())
  return host
}

/** The tool results in the model's last request. */
export const resultsOf = ({ requests }: ReturnType<typeof Model.scripted>) =>
  requests.at(-1).messages.flatMap(({ role, content }) => (role === "tool" ? content[0].text : []))

/** Calls the tool that a message names, as in "refund 7", or several, as in "refund 7, refund 8". Then repeats the last result. */
export const obedient: Model.Replier = ({ messages }) => {
  const { role, content } = messages.at(-1)
  if (role === "tool") return `Result: ${content[0].text}`
  return content[0].text.split(", ").map((call) => ({ tool: call.split(" ")[0], input: { id: call.split(" ")[1] } }))
}

export const gate = <A = void>() => {
  let open: (value: A) => void
  const opened = new Promise<A>((resolve) => (open = resolve))
  return { open, opened }
}
