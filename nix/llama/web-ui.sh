# shellcheck shell=bash disable=SC2154
enter "$source/ui"
cd apps/chat || exit
copy "$modules" node_modules
for program in node_modules/.bin/*; do
  sed -i --follow-symlinks "1s|^#!/usr/bin/env node|#!$(type -p node)|" "$program"
done
# SvelteKit's default version is the time of the build.
sed -i "s|^\t*sveltekit({|& version: { name: '$LLAMA_BUILD_NUMBER' },|" vite.config.ts
export npm_config_script_shell=$BASH npm_config_update_notifier=false npm_config_progress=false
npm run build
test -s dist/index.html
grep "$LLAMA_BUILD_NUMBER" dist/_app/version.json
copy dist "$out"
