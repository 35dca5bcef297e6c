// Builds the module federation container that JupyterLab loads. Every library comes from JupyterLab
// at run time, so the output has only this extension's code.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import webpack from 'webpack';

const { name, version, description, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

const shared = Object.fromEntries(
  Object.entries(peerDependencies).map(([library, requiredVersion]) => [
    library,
    { requiredVersion, import: false, singleton: true }
  ])
);

// JupyterLab finds the container through the package.json beside it.
function emitManifest(compiler) {
  compiler.hooks.thisCompilation.tap('manifest', compilation => {
    compilation.hooks.processAssets.tap(
      { name: 'manifest', stage: webpack.Compilation.PROCESS_ASSETS_STAGE_REPORT },
      assets => {
        const load = Object.keys(assets).find(file => file.startsWith('remoteEntry'));
        const jupyterlab = { extension: true, _build: { load, extension: './extension' } };
        const text = JSON.stringify({ name, version, description, jupyterlab }, null, 2) + '\n';
        compilation.emitAsset('package.json', new webpack.sources.RawSource(text));
      }
    );
  });
}

export default {
  mode: 'production',
  entry: {},
  output: { path: resolve('built'), filename: '[name].[contenthash:8].js', publicPath: 'auto', clean: true },
  resolve: { alias: { 'style.css': resolve('src/style.css') } },
  module: { rules: [{ test: /\.css$/, type: 'asset/source' }] },
  optimization: { moduleIds: 'natural', chunkIds: 'natural' },
  plugins: [
    new webpack.container.ModuleFederationPlugin({
      name,
      library: { type: 'var', name: ['_JUPYTERLAB', name] },
      filename: 'remoteEntry.[contenthash:8].js',
      exposes: { './extension': './lib/src/index.js' },
      shared
    }),
    emitManifest
  ]
};
