/** Settings that only look like secrets. */
const harmless = new Set([
  "TOKENIZERS_PARALLELISM",
  "TIKTOKEN_CACHE_DIR",
  "MAX_THINKING_TOKENS",
  "PYTHON_KEYRING_BACKEND",
  "PIP_KEYRING_PROVIDER",
  "UV_KEYRING_PROVIDER",
  "KEYTIMEOUT"
])

/**
 * Whether a variable is withheld from child processes, unless it is passed by name. All of git's `GIT_CONFIG_*` list is
 * withheld: its values often hold a credential, and git fails if it finds the count without the keys.
 */
export const isSecretVariable = (name: string, secretEnv: ReadonlyArray<string>): boolean =>
  (!harmless.has(name) && /KEY|PASSWORD|SECRET|TOKEN|^DSH_|^BRIDLE_|^GIT_CONFIG_(COUNT$|VALUE_)/i.test(name)) ||
  secretEnv.includes(name)

export const childEnvironment = (
  parent: Readonly<Record<string, string | undefined>>,
  secretEnv: ReadonlyArray<string>,
  passEnv: ReadonlyArray<string>
): Record<string, string | undefined> =>
  Object.fromEntries(
    Object.entries(parent).filter(([name]) => passEnv.includes(name) || !isSecretVariable(name, secretEnv))
  )
