# Chromium drives the live page. TypeScript checks the types of its script, and Biome lints it.
command -v chromium > /dev/null || apt-get install --yes --no-install-recommends chromium
command -v npm > /dev/null || apt-get install --yes --no-install-recommends npm
export PATH=$tools/page/node_modules/.bin:$PATH
npm install --silent --prefix "$tools/page" --no-save --no-package-lock --ignore-scripts \
    typescript@7.1.2 @biomejs/biome@2.6.11
