$schema: https://json-schema.org/draft/2020-12/schema
description: Every setting of a run, with its default. config/README.md explains them.
type: object
additionalProperties: false
required: [name, dataset]

$defs:
  path: {type: string, minLength: 1, path: true}
  count: {type: integer, minimum: 1}
  seed: {type: integer, minimum: 0, default: 0}
  positive: {type: number, exclusiveMinimum: 0}
  probability: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  vector: {type: array, items: {type: number}, minItems: 3, maxItems: 3}
  symmetries:
    type: [string, object]
    if: {type: string}
    then: {enum: [auto, none]}
    additionalProperties: false
    properties:
      symmetries_discrete:
        type: array
        items: {type: array, items: {type: number}, minItems: 16, maxItems: 16}
      symmetries_continuous:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [axis, offset]
          properties:
            axis: {$ref: "#/$defs/vector"}
            offset: {$ref: "#/$defs/vector"}

  layers: {type: array, items: {$ref: "#/$defs/count"}, minItems: 1, uniqueItems: true}
  features:
    type: object
    additionalProperties: false
    properties:
      backbone: {enum: [dinov2, stable_diffusion, resnet], default: dinov2}
      model: {type: string, minLength: 1}
      size: {type: integer, minimum: 64, maximum: 1024}
      layers: {$ref: "#/$defs/layers"}
      matching: {$ref: "#/$defs/layers"}
      megabytes: {type: [number, string], exclusiveMinimum: 0, pattern: "^unreduced$", default: 2.5}
    allOf:
      - if: {properties: {backbone: {const: dinov2}}}
        then:
          properties:
            model: {default: facebook/dinov2-small}
            size: {multipleOf: 14, default: 224}
            layers: {default: [10]}
            matching: {default: [10]}
      - if: {properties: {backbone: {const: stable_diffusion}}}
        then:
          properties:
            model: {default: stable-diffusion-v1-5/stable-diffusion-v1-5}
            size: {multipleOf: 64, default: 512}
            layers: {default: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]}
            matching: {default: [12, 13, 14, 15]}
      - if: {properties: {backbone: {const: resnet}}}
        then:
          properties:
            model: {default: microsoft/resnet-50}
            size: {multipleOf: 32, default: 256}
            layers: {items: {maximum: 4}, default: [2, 3]}
            matching: {default: [3]}

  bop_dataset:
    additionalProperties: false
    properties:
      bop: {$ref: "#/$defs/path"}
      split: {type: string, minLength: 1, default: test}
      models: {type: string, minLength: 1, default: models}
      targets: {type: string, minLength: 1, default: auto}
      only: {type: array, items: {type: integer, minimum: 0}, minItems: 1, uniqueItems: true}
      points: {type: object, additionalProperties: {$ref: "#/$defs/vector"}}
      views:
        type: object
        additionalProperties: false
        required: [count]
        properties:
          count: {type: integer, minimum: 2}
          apart_deg: {type: number, exclusiveMinimum: 0, maximum: 180}
      download:
        type: object
        additionalProperties: false
        required: [url, archives]
        properties:
          url: {type: string, pattern: "^https?://"}
          archives: {type: array, items: {type: string, pattern: '^[\w-][\w.-]*\.zip$'}, minItems: 1}
  made_up_dataset:
    additionalProperties: false
    properties:
      made_up:
        type: object
        additionalProperties: false
        required: [parts]
        properties:
          parts:
            type: array
            minItems: 1
            maxItems: 10
            items: {enum: [bracket, plate, clamp, flange, pulley, carton, bottle]}
          photos: {$ref: "#/$defs/count", default: 40}
          zoom: {type: integer, minimum: 1, maximum: 4, default: 1}
          seed: {$ref: "#/$defs/seed"}
  own_dataset:
    additionalProperties: false
    required: [camera, images]
    properties:
      meshes: {$ref: "#/$defs/path"}
      units: {enum: [mm, cm, m, in]}
      camera: {$ref: "#/$defs/path"}
      camera_pose: {$ref: "#/$defs/path"}
      views: {$ref: "#/$defs/path"}
      images: {$ref: "#/$defs/path"}
      objects:
        type: array
        minItems: 1
        items:
          type: object
          additionalProperties: false
          required: [mesh]
          properties:
            mesh: {$ref: "#/$defs/path"}
            units: {enum: [mm, cm, m, in]}
            id: {type: integer, minimum: 0}
            name: {type: string, minLength: 1}
            symmetries: {$ref: "#/$defs/symmetries", default: auto}
            point: {$ref: "#/$defs/vector"}

properties:
  name:
    type: string
    maxLength: 100
    pattern: '^\w[^\x00-\x1f/\\{}"''`$<>|;&*?]*$'
    mend: It names a folder, so start it with a letter or digit, and leave out slashes, quotes and shell signs.
  dataset:
    type: object
    if: {required: [bop]}
    then: {$ref: "#/$defs/bop_dataset"}
    else:
      if: {required: [made_up]}
      then: {$ref: "#/$defs/made_up_dataset"}
      else: {$ref: "#/$defs/own_dataset"}
  boxes: {$ref: "#/$defs/path", words: [gt, gt_visible, detect], default: detect}
  min_box_score: {type: number, default: 0.3}
  preset: {enum: [default, fast, trained], default: default}
  training_effort: {$ref: "#/$defs/positive", maximum: 20, default: 1}
  together: {type: boolean, default: true}

  templates:
    type: object
    additionalProperties: false
    default: {}
    properties:
      views: {enum: [sphere, coarse_sphere, hemisphere], default: sphere}
      turns: {type: integer, minimum: 1, maximum: 36, default: 8}
      renderer: {enum: [auto, blender, rasteriser], default: auto}
  features: {$ref: "#/$defs/features", default: {}}
  aggregator:
    type: object
    additionalProperties: false
    default: {}
    properties:
      kind: {enum: [none, vanilla, nonlinear, context], default: none}
      weights: {$ref: "#/$defs/path"}
      channels: {type: integer, minimum: 2, maximum: 256, default: 64}
      data: {enum: [renders, photos, both], default: renders}
      photos: {$ref: "#/$defs/bop_dataset", type: object, required: [bop]}
      renders: {$ref: "#/$defs/count", default: 300}
      epochs: {$ref: "#/$defs/count", default: 20}
      learning_rate: {$ref: "#/$defs/positive", default: 1.0e-3}
      batch: {type: integer, minimum: 2, default: 16}
      seed: {$ref: "#/$defs/seed"}
  refiner_training:
    type: object
    additionalProperties: false
    default: {}
    properties:
      steps: {type: array, items: {$ref: "#/$defs/count"}, minItems: 1, default: [7400, 10600]}
      shapes: {$ref: "#/$defs/count", default: 12000}
      batch: {type: integer, minimum: 4, default: 384}
      seed: {$ref: "#/$defs/seed"}
  retrieval_benchmark:
    type: object
    additionalProperties: false
    default: {}
    properties:
      backbones: {type: object, additionalProperties: {$ref: "#/$defs/features"}, propertyNames: {pattern: '^\w+$'}, minProperties: 1}
      aggregators:
        type: array
        items: {enum: [none, vanilla, nonlinear, context]}
        minItems: 1
        uniqueItems: true
        default: [none, vanilla, nonlinear, context]
      data: {enum: [renders, photos, both], default: both}
      test_fraction: {$ref: "#/$defs/probability", default: 0.1}
      occluded: {$ref: "#/$defs/bop_dataset", type: object, required: [bop]}

  calibration: {$ref: "#/$defs/path", words: [split, none], default: split}
  split:
    type: object
    additionalProperties: false
    default: {}
    properties:
      calibration_fraction: {type: number, exclusiveMinimum: 0, maximum: 1, default: 0.5}
      seed: {$ref: "#/$defs/seed"}
  epsilon:
    type: [number, array]
    exclusiveMinimum: 0
    exclusiveMaximum: 1
    items: {$ref: "#/$defs/probability"}
    minItems: 1
    uniqueItems: true
    default: [0.1]
  confidence: {$ref: "#/$defs/probability"}
  decline_below: {type: number, minimum: 0, exclusiveMaximum: 1, default: 0.5}
  methods:
    type: array
    items: {enum: [pose, purse_ball, purse_ellipse]}
    minItems: 1
    uniqueItems: true
    default: [pose, purse_ball, purse_ellipse]
  solver: {enum: [branch_bound, sdp], default: branch_bound}
  tolerance:
    type: object
    additionalProperties: false
    minProperties: 1
    properties:
      rotation_deg: {$ref: "#/$defs/positive"}
      translation_mm: {$ref: "#/$defs/positive"}
      lateral_mm: {$ref: "#/$defs/positive"}
      depth_mm: {$ref: "#/$defs/positive"}
      surface_mm: {$ref: "#/$defs/positive"}
  keypoints:
    type: object
    additionalProperties: false
    default: {}
    dependentRequired: {detections: [file]}
    properties:
      source: {enum: [matches, head], default: matches}
      count: {type: integer, minimum: 4, maximum: 32, default: 9}
      file: {$ref: "#/$defs/path"}
      detections: {$ref: "#/$defs/path"}

  store: {type: string, minLength: 1}
  shard_size: {$ref: "#/$defs/count", default: 25}
