import { namesTool } from "../../shared/tools/toolFilter.js"
import type { Delegated } from "../log/LogState.js"
import { type Registrations, sessionSite } from "./Registrations.js"

/** Gives a subagent the persona and the tool filters that its log has, for as long as it lives. */
export const registerDelegated = (own: Registrations, { persona, toolFilters }: Delegated): void => {
  if (persona !== undefined)
    own.add("section", { site: sessionSite, value: { name: "persona", order: 0, text: persona } })
  for (const { allow, deny = [] } of toolFilters) {
    const value = (name: string): boolean => namesTool(deny, name) || (allow !== undefined && !namesTool(allow, name))
    own.add("hideTools", { site: sessionSite, value })
  }
}
